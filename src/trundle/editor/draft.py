"""A map's network while it is edited. Every change can be undone, and none is on disk until it is saved."""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.cache import state_of
from trundle.geometry.plane import Polyline
from trundle.maps.footways import FOOTWAYS, Footway, Network, Road, Stop, Zone, read_network, write_network
from trundle.maps.stops import is_plain_numbers
from trundle.maps.store import MapStore
from trundle.streets.checks import uncrossed_roads
from trundle.streets.crossings import with_surveyed_kerbs

Thing: TypeAlias = Footway | Road | Zone | Stop
_LISTS = {Stop: "stops", Footway: "ways", Road: "roads", Zone: "zones"}
_LANE_M, _LONGEST_NAME, _SAME_POINT_M = 3.25, 80, 0.05


def points_of(thing: Thing) -> Floats:
    if isinstance(thing, Zone):
        return shapely.get_coordinates(thing.area.exterior)[:-1]
    return np.array([[thing.x, thing.y]]) if isinstance(thing, Stop) else thing.points


class Draft:
    """`reach_m` is how far a click may miss."""

    def __init__(self, store: MapStore) -> None:
        self._store, self._on_disk = store, state_of([store.folder / FOOTWAYS])
        self._history = [read_network(store.folder)]
        self._saved = self.network

    @property
    def network(self) -> Network:
        return self._history[-1]

    @property
    def is_saved(self) -> bool:
        return self.network is self._saved

    def undo(self) -> None:
        del self._history[max(len(self._history) - 1, 1) :]

    def save(self) -> None:
        if new := sorted(set(uncrossed_roads(self.network)) - set(uncrossed_roads(self._saved)), key=str):
            raise InputError(f"{new[0]}, so the robot would not look there. Draw that part as a crossing.")
        if state_of([self._store.folder / FOOTWAYS]) != self._on_disk:
            raise InputError("The map's footways were changed elsewhere since this page was opened. Open it again.")
        write_network(
            self._store.folder, replace(self.network, kerbs=with_surveyed_kerbs(self.network, self._store).kerbs)
        )
        self._saved, self._on_disk = self.network, state_of([self._store.folder / FOOTWAYS])

    def snapped(self, xy: Floats, reach_m: float) -> Floats:
        """To a way's corner, or else onto its line."""
        if (way := self._nearest(xy, reach_m, self.network.ways)) is None:
            return xy.round(3)
        corner, line = _nearest_point(way, xy), Polyline(points_of(way))
        return (corner if math.dist(corner, xy) < reach_m else line.at(line.station_of(xy))).round(3)

    def add_way(self, points: Floats, kind: str, width_m: float) -> None:
        """It is joined to every way on the ground that it meets."""
        line = _line(points)
        changes: dict[Any, list[Thing]] = {}
        for way in (
            each for each in self.network.ways if line.distance(shapely.LineString(each.points)) < _SAME_POINT_M
        ):
            other = shapely.LineString(way.points)
            met = [*points[shapely.dwithin(other, shapely.points(points), _SAME_POINT_M)]]
            met += [] if way.layer else [*shapely.get_coordinates(line.intersection(other)).round(3)]
            own = way.points
            for xy in met:
                own, joint = _through(own, xy)
                points = _through(points, joint, moves=True)[0]
            changes[way] = [replace(way, points=own)]
        self._change(changes, Footway(points, kind, width_m))

    def add_road(self, points: Floats, width_m: float) -> None:
        _line(points)
        self._change({}, Road(points, width_m, min(max(round(width_m / _LANE_M), 1), 30)))

    def add_zone(self, points: Floats, speed_mps: float | None) -> None:
        """With no speed it is kept out of."""
        self._change({}, Zone("slow", _area(points), speed_mps) if speed_mps else Zone("keep_out", _area(points)))

    def add_stop(self, name: str, xy: Floats, towards: Floats | None) -> None:
        if not 0 < len(name := name.strip()) <= _LONGEST_NAME or is_plain_numbers(name):
            raise InputError(f"Type a name for the stop first: up to {_LONGEST_NAME} characters, and not just numbers.")
        if name.casefold() in (each.name.casefold() for each in self.network.stops):
            raise InputError(f"There is a stop called '{name}' already.")
        yaw_deg = None if towards is None else round(math.degrees(math.atan2(*(towards - xy)[::-1])))
        self._change({}, Stop(name, float(xy[0]), float(xy[1]), yaw_deg))

    def thing_at(self, xy: Floats, reach_m: float) -> Thing:
        """What is smaller comes first, since it could not be reached otherwise."""
        for name in _LISTS.values():
            if found := self._nearest(xy, reach_m, getattr(self.network, name)):
                return found
        raise InputError("There is nothing there.")

    def corner_at(self, xy: Floats, reach_m: float) -> Floats:
        corners = np.vstack([np.empty((0, 2)), *map(points_of, self._things())])
        if not len(corners) or (apart_m := np.hypot(*(corners - xy).T)).min() > reach_m:
            raise InputError("Click a corner, an end or a stop. Split a way to give it a new corner.")
        return corners[apart_m.argmin()]

    def move(self, corner: Floats, xy: Floats) -> None:
        """Whatever shares the corner goes along. It is joined to any way that it is put on."""
        changes: dict[Any, list[Thing]] = {}
        for thing in self._things():
            points = points_of(thing)
            if (own := np.hypot(*(points - corner).T) < 2e-3).any():
                changes[thing] = [_with_points(thing, np.where(own[:, None], xy, points))]
            elif isinstance(thing, Footway) and shapely.dwithin(_line(points), shapely.Point(xy), 2e-3):
                changes[thing] = [replace(thing, points=_through(points, xy, moves=True)[0])]
        self._change(changes)

    def split(self, xy: Floats, reach_m: float) -> None:
        if (thing := self._nearest(xy, reach_m, [*self.network.ways, *self.network.roads])) is None:
            raise InputError("Click a way or a road.")
        line = Polyline(points_of(thing))
        points, joint = _through(line.points, line.at(line.station_of(xy)).round(3))
        if (k := int(np.hypot(*(points - joint).T).argmin())) in (0, len(points) - 1):
            raise InputError("That is its end.")
        self._change({thing: [_with_points(thing, points[: k + 1]), _with_points(thing, points[k:])]})

    def delete(self, thing: Thing) -> None:
        self._change({thing: []})

    def set_width(self, thing: Thing, width_m: float) -> None:
        if not isinstance(thing, Footway | Road):
            raise InputError("Only ways and roads have a width.")
        self._change({thing: [replace(thing, width_m=width_m)]})

    def _things(self) -> list[Thing]:
        return [each for name in _LISTS.values() for each in getattr(self.network, name)]

    def _nearest(self, xy: Floats, reach_m: float, things: list[Any]) -> Thing | None:
        shapes = [each.area if isinstance(each, Zone) else _shape(points_of(each)) for each in things]
        apart_m = shapely.distance(shapes, shapely.Point(xy))
        return things[int(apart_m.argmin())] if len(things) and apart_m.min() <= reach_m else None

    def _change(self, changes: dict[Any, list[Thing]], *added: Thing) -> None:
        things = [new for old in self._things() for new in changes.get(old, [old])] + list(added)
        lists: dict[str, Any] = {name: [each for each in things if type(each) is kind] for kind, name in _LISTS.items()}
        self._history.append(replace(self.network, **lists))


def _shape(points: Floats) -> shapely.Geometry:
    return shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0])


def _line(points: Floats) -> shapely.LineString:
    if len(points) < 2 or not (line := shapely.LineString(points)).length > _SAME_POINT_M:
        raise InputError("A line needs two points that are apart.")
    return line


def _area(points: Floats) -> shapely.Polygon:
    if len(points) < 3 or not (area := shapely.Polygon(points)).is_valid:
        raise InputError("A zone needs three corners or more, and its edge must not cross itself.")
    return area


def _nearest_point(thing: Thing, xy: Floats) -> Floats:
    return (points := points_of(thing))[np.hypot(*(points - xy).T).argmin()]


def _through(points: Floats, xy: Floats, moves: bool = False) -> tuple[Floats, Floats]:
    """A line with a corner at a place on it, and that corner. One that is there already is kept, or `moves` onto it."""
    if (apart_m := np.hypot(*(points - xy).T)).min() < _SAME_POINT_M:
        points = np.where((apart_m == apart_m.min())[:, None], xy, points) if moves else points
        return points, points[apart_m.argmin()]
    line = Polyline(points)
    return np.insert(points, np.searchsorted(line.stations_m, line.station_of(xy)).clip(1, len(points) - 1), xy, 0), xy


def _with_points(thing: Thing, points: Floats) -> Thing:
    if isinstance(thing, Zone):
        return replace(thing, area=shapely.Polygon(_area(points).exterior, list(thing.area.interiors)))
    if isinstance(thing, Stop):
        return replace(thing, x=float(points[0, 0]), y=float(points[0, 1]))
    _line(points)
    return replace(thing, points=points)
