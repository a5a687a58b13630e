"""A district made from a user's own map: its ground, what stands on it, its footways and its roads."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Network, Road, read_network
from trundle.maps.relief import CELL_M, Relief, TileRelief, filled
from trundle.maps.store import MapStore
from trundle.maps.tile import TILE_M
from trundle.sim.district import KERB_M, District, Scanned
from trundle.sim.scene import Solid
from trundle.streets.crossings import crossing_lines

_FARTHEST_M = 20_000.0  # Rays are cast in single precision.
_WAYS_WITHIN_M, _SEEN_WITHIN_M, _FINE_WITHIN_M = 60.0, 70.0, 8.0
_COARSE = 4
_NEIGHBOURS, _LONE_M = 8, 0.9
_POST_M, _TOUCH_M, _TOUCHED_BELOW_M = 0.13, 0.08, 1.0
_KERB_INSET_M = 1.0


@dataclass(frozen=True)
class _Heights:
    corner_m: Floats
    heights_m: Floats

    def __call__(self, xy: Floats) -> Floats:
        cells = (xy - self.corner_m).T / (_COARSE * CELL_M)
        return ndimage.map_coordinates(self.heights_m, cells, order=1, mode="nearest")


def district_from_map(store: MapStore, places: Floats) -> District:
    """Only as much of it as a robot may meet near the line through (N, 2) places."""
    if np.abs(places).max() > _FARTHEST_M:
        raise InputError(f"The simulator reaches {_FARTHEST_M / 1000:.0f} km from a map's (0, 0). Use a local frame.")
    network, relief = read_network(store.folder), Relief(store)
    reach = shapely.LineString(np.vstack([places, places[-1]])).buffer(_WAYS_WITHIN_M)
    ways = [way for way in network.ways if not way.barred and reach.intersects(shapely.LineString(way.points))]
    lines = shapely.MultiLineString([way.points for way in ways]).intersection(reach)
    shapely.prepare(lines)
    squares = {
        key: shapely.box(*(corner := store.corner_m(key)[:2]), *(corner + TILE_M)) for key in store.tile_checksums
    }
    tiles = {key: relief.tile(key) for key, square in squares.items() if shapely.dwithin(lines, square, _SEEN_WITHIN_M)}
    if not tiles:
        raise InputError(f"No footway of {store.folder} is near the start or the goal. Add some: trundle map edit")
    near = {key for key in tiles if shapely.dwithin(lines, squares[key], _FINE_WITHIN_M)}
    raised = _in_company(np.vstack([tile.raised for tile in tiles.values()]))
    roadway, crossings = (
        _roadway(network),
        [shapely.LineString(w.points).buffer(w.width_m) for w in ways if w.kind == CROSSING],
    )
    barred = shapely.union_all(
        [
            shapely.difference(roadway, shapely.union_all(crossings)),
            *(z.area for z in network.zones if z.kind == "keep_out"),
        ]
    )
    touched = [("wall", raised[raised[:, 3] < _TOUCHED_BELOW_M, :2])]
    touched += [("kerb", edges[~relief.is_driven(edges)]) for key in near for edges in [_steps(tiles[key])]]
    solids = [
        Solid(name, shapely.box(*(xy - _TOUCH_M), *(xy + _TOUCH_M)), 0.0, KERB_M)
        for name, points in touched
        for xy in points[shapely.dwithin(lines, shapely.points(points), _FINE_WITHIN_M)]
    ]
    paths = shapely.line_merge(
        shapely.MultiLineString([w.points for w in ways if w.kind != CROSSING]).intersection(reach)
    )
    walked = [shapely.get_coordinates(part) for part in shapely.get_parts(paths) if part.length > 5.0]
    return District(
        reach.buffer(_SEEN_WITHIN_M).difference(barred),
        surfaces=[_ground(tile, 1 if key in near else _COARSE) for key, tile in tiles.items()],
        footways=ways,
        roads=network.roads,
        promenades=[Polyline(np.vstack([points, points[-2::-1]])) for points in walked],
        lanes=[
            lane for road in network.roads if reach.intersects(shapely.LineString(road.points)) for lane in _lanes(road)
        ],
        origin=store.geodetic_origin,
        scanned=Scanned(_surfaces(raised), solids, roadway, _heights(list(tiles.values()))),
    )


def _in_company(raised: Floats) -> Floats:
    """A point on its own is noise."""
    return raised[KDTree(raised[:, :3]).query(raised[:, :3], [3])[0][:, 0] < _LONE_M]


def _ground(tile: TileRelief, step: int) -> Floats:
    heights_m = tile.ground_m[::step, ::step]
    grid = np.dstack([np.moveaxis(np.indices(heights_m.shape), 0, -1) * step * CELL_M + tile.corner_m, heights_m])
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3).astype(np.float32)


def _steps(tile: TileRelief) -> Floats:
    """Where the ground rises or falls by a kerb's height from one cell to the next."""
    rises_m = [np.abs(np.diff(tile.ground_m, axis=axis)) for axis in (0, 1)]
    cells = [np.argwhere(rise_m > 0.9 * KERB_M) + 0.5 * np.eye(2)[axis] for axis, rise_m in enumerate(rises_m)]
    return np.vstack(cells) * CELL_M + tile.corner_m


def _surfaces(raised: Floats) -> Floats:
    """A patch in the plane of each point's neighbours, wide enough to meet them. What is not flat is a short post."""
    points = raised[:, :3]
    if len(points) < _NEIGHBOURS:
        return np.zeros((1, 3, 3), np.float32)
    apart_m, nearest = KDTree(points).query(points, list(range(1, _NEIGHBOURS + 1)))
    offsets = points[nearest] - points[nearest].mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    is_flat = (spreads[:, 0] < 0.12 * spreads[:, 1]) & (
        (np.abs(axes[:, 2, 0]) < 0.5) | (raised[:, 3] > _TOUCHED_BELOW_M)
    )
    half_m = np.clip(0.6 * apart_m[is_flat, 3:4], _POST_M, 0.35)
    x, y, up = _POST_M * np.diag([1.0, 1.0, 1.5])
    posts = [_patches(points[~is_flat], across, up) for across in (x, y)]
    return np.vstack([_patches(points[is_flat], half_m * axes[is_flat, :, 1], half_m * axes[is_flat, :, 2]), *posts])


def _patches(middles: Floats, u: Floats, v: Floats) -> Floats:
    a, b, c, d = middles - u - v, middles + u - v, middles + u + v, middles - u + v
    return np.stack([a, b, c, a, c, d], axis=1).reshape(-1, 3, 3).astype(np.float32)


def _heights(tiles: list[TileRelief]) -> _Heights:
    corners_m, cell_m = np.array([tile.corner_m for tile in tiles]), _COARSE * CELL_M
    firsts, side = np.rint((corners_m - corners_m.min(axis=0)) / cell_m).astype(int), round(TILE_M / cell_m) + 1
    heights_m = np.full(firsts.max(axis=0) + side, np.nan)
    for (i, j), tile in zip(firsts, tiles, strict=True):
        heights_m[i : i + side, j : j + side] = tile.ground_m[::_COARSE, ::_COARSE]
    return _Heights(corners_m.min(axis=0), filled(heights_m, ~np.isnan(heights_m)))


def _roadway(network: Network) -> shapely.Geometry:
    """The roads as drawn, less the sidewalks; and where no road is drawn, a crossing's middle."""
    roads = shapely.union_all([shapely.LineString(road.points).buffer(road.width_m / 2) for road in network.roads])
    bare = [
        Polyline(shapely.get_coordinates(each)) for each in crossing_lines(network.ways) if not each.intersects(roads)
    ]
    middles = [
        line.cut(_KERB_INSET_M, line.length_m - _KERB_INSET_M) for line in bare if line.length_m > 3 * _KERB_INSET_M
    ]
    sidewalks = [
        shapely.LineString(w.points).buffer(w.width_m / 2, cap_style="flat") for w in network.ways if w.kind != CROSSING
    ]
    areas = [roads, *(shapely.LineString(points).buffer(1.5, cap_style="flat") for points in middles)]
    return shapely.union_all(areas).difference(shapely.union_all(sidewalks))


def _lanes(road: Road) -> list[Polyline]:
    """Traffic keeps to the right."""
    lanes, count = [], 0 if road.rails else road.lanes
    for left_m in (np.arange(count) + 0.5 - count / 2) * road.width_m / road.lanes:
        points = shapely.get_coordinates(shapely.LineString(road.points).offset_curve(left_m))
        lanes += [Polyline(points if road.oneway or left_m <= 0 else points[::-1])] if len(points) > 1 else []
    return lanes
