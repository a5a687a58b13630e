"""Generates a district of rectangular blocks from a seed."""

import math
from itertools import pairwise, product

import numpy as np
import shapely

from trundle.geometry.plane import Polyline, Pose2, to_world
from trundle.maps.footways import Footway, Road
from trundle.sim.district import KERB_M, District, DistrictSpec
from trundle.sim.scene import Solid, flat, rectangle

ROAD_M, SIDEWALK_M = 10.0, 4.0
_FOOTWAY_FROM_KERB_M, _FOOTWAY_WIDTH_M = 2.4, 3.0
_CROSSING_FROM_CORNER_M, _CROSSING_WIDTH_M, _WAIT_FROM_KERB_M = 8.0, 3.0, 1.0
_EDGE_BLOCK_M = 26.0
_LANE_FROM_CENTRE_M = 1.5


def grid_district(spec: DistrictSpec) -> District:
    """The robot's blocks are ringed by roads, with a last row of buildings beyond them."""
    rng = np.random.default_rng([spec.seed, 1])
    xs, ys = _spans(spec.columns, spec.block_m[0], rng), _spans(spec.rows, spec.block_m[1], rng)
    district = District(shapely.Polygon())
    world = shapely.box(xs[0][0], ys[0][0], xs[-1][1], ys[-1][1])
    district.surfaces.append(flat(world.buffer(100.0, join_style="mitre"), 0.0))
    walkable = []
    for i, j in product(range(len(xs)), range(len(ys))):
        block = shapely.box(xs[i][0], ys[j][0], xs[i][1], ys[j][1])
        inner = 0 < i <= spec.columns and 0 < j <= spec.rows
        has_crossings = (j > 1, i < spec.columns, j < spec.rows, i > 1)
        walkable += _add_block(district, block, has_crossings if inner else None, spec.crossing_skew_deg, rng)
    district.walkable = shapely.union_all(walkable)
    _add_lanes(district, xs, ys)
    return district


def _spans(count: int, typical_m: float, rng: np.random.Generator) -> list[tuple[float, float]]:
    sizes_m = [_EDGE_BLOCK_M, *np.round(typical_m * rng.uniform(0.9, 1.1, count)), _EDGE_BLOCK_M]
    starts_m = np.cumsum([-_EDGE_BLOCK_M - ROAD_M, *(size_m + ROAD_M for size_m in sizes_m)])
    return [(float(start), float(start + size)) for start, size in zip(starts_m, sizes_m, strict=False)]


def _sides(block: shapely.Polygon) -> list[tuple[Pose2, float]]:
    """South, east, north and west: a frame with x along the kerb and y into the block, and the length."""
    x0, y0, x1, y1 = block.bounds
    corners = [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]
    return [((*a, k * math.pi / 2), math.dist(a, b)) for k, (a, b) in enumerate(pairwise(corners))]


def _at(side: Pose2, along_m: float, inward_m: float, turn_rad: float = 0.0) -> Pose2:
    x, y = to_world(side, np.array([along_m, inward_m])).round(6)
    return float(x), float(y), side[2] + turn_rad


def _add_block(
    district: District,
    block: shapely.Polygon,
    has_crossings: tuple[bool, ...] | None,
    skew_deg: float,
    rng: np.random.Generator,
) -> list[shapely.Geometry]:
    """Returns its walkable areas. `has_crossings` is per side, and None for a block that the robot never visits."""
    ramps, walkable, drift = [], [], math.tan(math.radians(skew_deg))
    for index, (side, length_m) in enumerate(_sides(block)):
        # Each road is crossed from one of its two sides. A skewed crossing lands farther from the corner.
        is_start, crossings_m = index in (1, 2), []
        corner_m = _CROSSING_FROM_CORNER_M + drift * ROAD_M * (not is_start)
        for end_m, inwards in ((0.0, 1.0), (length_m, -1.0)) if has_crossings and has_crossings[index] else ():
            along_m, lean = end_m + inwards * corner_m, inwards * drift * (-1.0 if is_start else 1.0)
            ends = np.array(
                [_at(side, along_m + lean * m, m)[:2] for m in (_WAIT_FROM_KERB_M, -ROAD_M - _WAIT_FROM_KERB_M)]
            )
            crossings_m.append(along_m + lean * _WAIT_FROM_KERB_M)
            ramps.append(district.add_ramp(_at(side, along_m, 0.0, math.pi / 2), _CROSSING_WIDTH_M))
            foot = _at(side, crossings_m[-1], _FOOTWAY_FROM_KERB_M)[:2]
            district.footways.append(Footway(np.array([foot, ends[0]]), "sidewalk", _CROSSING_WIDTH_M))
            if is_start:
                district.footways.append(Footway(ends, "crossing", _CROSSING_WIDTH_M))
                walkable.append(shapely.LineString(ends).buffer(_CROSSING_WIDTH_M / 2, cap_style="flat"))
        if has_crossings:
            stops_m = [_FOOTWAY_FROM_KERB_M, *crossings_m, length_m - _FOOTWAY_FROM_KERB_M]
            points = np.array([_at(side, along_m, _FOOTWAY_FROM_KERB_M)[:2] for along_m in stops_m])
            district.footways.append(Footway(points, "sidewalk", _FOOTWAY_WIDTH_M))
        _add_buildings(district, side, length_m, has_crossings is not None, rng)
        _add_kerbside(district, side, length_m, corner_m, rng)
    paving = shapely.difference(block, shapely.union_all(ramps), grid_size=1e-4) if ramps else block
    district.surfaces += [Solid("paving", part, -0.1, KERB_M).triangles() for part in shapely.get_parts(paving)]
    if has_crossings:
        walkable.append(block)
        loop = block.buffer(-SIDEWALK_M).buffer(SIDEWALK_M - _FOOTWAY_FROM_KERB_M)
        district.promenades.append(Polyline(shapely.get_coordinates(loop)))
    return list(walkable)


def _add_buildings(district: District, side: Pose2, length_m: float, has_doors: bool, rng: np.random.Generator) -> None:
    start_m, end_m = SIDEWALK_M + rng.uniform(0.0, 1.0), length_m - SIDEWALK_M - 0.5
    while end_m - start_m > 4.0:
        front_m = min(rng.uniform(7.0, 18.0), end_m - start_m)
        setback_m, depth_m = rng.choice([0.0, 0.0, 0.6, 1.3, 2.4]), rng.uniform(6.0, 9.0)
        middle_m, face_m = start_m + front_m / 2, SIDEWALK_M + setback_m
        outline = rectangle(_at(side, middle_m, face_m + depth_m / 2), front_m, depth_m)
        district.solids.append(Solid("building", outline, 0.0, rng.uniform(4.0, 15.0)))
        if setback_m > 1.0:
            porch = rectangle(_at(side, start_m + rng.uniform(0.3, 0.7) * front_m, face_m), 2.0, 1.6)
            district.solids.append(Solid("porch", porch, 0.0, rng.uniform(0.5, 3.0)))
        if has_doors:
            district.doors.append(_at(side, middle_m, SIDEWALK_M - 1.0))
        start_m += front_m + rng.choice([0.0, 0.0, 1.5, 3.5])


def _add_kerbside(district: District, side: Pose2, length_m: float, corner_m: float, rng: np.random.Generator) -> None:
    clear_m = corner_m + _CROSSING_WIDTH_M
    along_m = clear_m + rng.uniform(0.0, 6.0)
    while along_m < length_m - clear_m:
        add = district.add_tree if rng.random() < 0.55 else district.add_pole
        add(np.array(_at(side, along_m, 0.55)[:2]), rng)
        along_m += rng.uniform(6.0, 15.0)
    district.add_pole(np.array(_at(side, 0.6, 0.6)[:2]), rng)
    district.parking += [_at(side, float(s), -1.1) for s in np.arange(clear_m + 7.0, length_m - clear_m - 7.0, 6.4)]


def _add_lanes(district: District, xs: list[tuple[float, float]], ys: list[tuple[float, float]]) -> None:
    """Two straight lanes on each road, with traffic on the right."""
    for axis, (across, along) in enumerate(((xs, ys), (ys, xs))):
        ends_m = np.array([along[0][0] - 80.0, along[-1][1] + 80.0])
        for (_, kerb_m), way in product(across[:-1], (1, -1)):
            offset_m = kerb_m + ROAD_M / 2 + way * _LANE_FROM_CENTRE_M * (-1 if axis else 1)
            points = np.column_stack([np.full(2, offset_m), ends_m[::way]])
            district.lanes.append(Polyline(points[:, ::-1] if axis else points))
            if way < 0:
                district.roads.append(Road((district.lanes[-1].points + district.lanes[-2].points[::-1]) / 2, ROAD_M))
