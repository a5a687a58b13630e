"""What every street source becomes before any rule is applied: a shape with OpenStreetMap's tags."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, get_args

import shapely

from trundle.maps.footways import CROSSING, Needs
from trundle.streets.tags import NODE_KEYS, RAILS, WAY_KEYS, Tags, is_known_highway, lanes_of, limit_kmh, metres

_KINDS = {
    "sidewalk": {"highway": "footway", "footway": "sidewalk"},
    "footway": {"highway": "footway"},
    CROSSING: {"highway": "footway", "footway": CROSSING},
    "shared": {"highway": "living_street"},
    "steps": {"highway": "steps"},
    "road": {"highway": "road"},
    "rails": {"railway": "rail"},
    "kerb": {"barrier": "kerb"},
}
ZONES, STOP = ("keep_out", "slow"), "stop"
_POINT_KINDS = {CROSSING: {"highway": CROSSING}, "steps": _KINDS["steps"], "kerb": _KINDS["kerb"]}
_SAYS_NOTHING = re.compile(
    r"(og[cr]_)?f?id|objectid|name(:.*)?|title|description|notes?|comment|(stroke|fill|marker)\b.*|color|shape_\w+|"
    r"length(_m)?|osm_ways|tessellate|extrude|visibility|altitudemode|draworder|icon"
)
_DESCRIBES_A_WAY = re.compile(
    r"(est_|max)?width(_m|:physical)?|surface|smoothness|incline|foot|access|wheelchair|bicycle|lit|footway|"
    r"crossing(:.*)?|[kc][eu]rb(:.*)?|bridge|tunnel|layer|level|ford|indoor|step_count|signal|needs|barred|cost"
)
_IS_SOMETHING_ELSE = re.compile(
    r"@.*|osm_(way_)?id|building(:part)?|waterway|landuse|natural|boundary|power|man_made|amenity|leisure|shop|"
    r"tourism|route|aerialway|public_transport|historic|office|place|addr:.*"
)
_ALARMING = re.compile(r"radius|keep.?out|no.?go|slow|forbid|street$|road$|railway$")
_HSTORE = re.compile(r'"((?:[^"\\]|\\.)*)"\s*=>\s*"((?:[^"\\]|\\.)*)"')
_SHORTHAND = {"t": "yes", "f": "no", "true": "yes", "false": "no"}
_GEOFABRIK_ONEWAY = {"f": "yes", "t": "-1", "b": "no"}


@dataclass(frozen=True, eq=False)
class Feature:
    shape: Any
    """A point, a line or a polygon, in the map frame."""
    tags: Tags
    osm_id: int | None = None
    is_settled: bool = False
    """Trundle wrote it, so the rules have been applied to it already."""


@dataclass
class Source:
    features: list[Feature] = field(default_factory=list)
    in_map_frame: bool = False
    left_out: Counter[str] = field(default_factory=Counter)
    is_an_export: bool = False
    """Of a whole street map, which has all kinds of things in it."""

    def add(self, shape: Any, properties: Mapping[str, Any], osm_id: int | None = None, settled: bool = False) -> None:
        """Raises ValueError for what might be a road or a zone, and is not understood."""
        tags = _tags_of(properties)
        if osm_id is not None and tags.get("kind") not in (*_KINDS, *ZONES):
            tags.pop("kind", None)
        if shape is None or shape.is_empty:
            if tags.keys() & {"kind", *WAY_KEYS} and not _osm_id(tags):
                raise ValueError("it has no geometry")
            self.left_out["with no geometry"] += 1
        elif number := re.fullmatch(r"(?:w|way/)?(\d{1,18})", tags.get("osm_way") or _osm_id(tags)):
            osm_id = int(number[1])
        for part in _parts(shape):
            if meant := _meant(part, tags, osm_id is not None or (self.is_an_export and _is_foreign(tags))):
                self.features.append(Feature(*meant, osm_id, settled))
            else:
                self.left_out["that are no part of a street"] += 1


def placed(shapes: Any, move: Callable[[Any], Any]) -> Any:
    """A shape, or an array of them, with (N, 2) coordinates moved."""
    return shapely.transform(shapes, move)


def _osm_id(tags: Tags) -> str:
    return tags.get("osm_way_id") or tags.get("osm_id") or tags.get("@id", "")


def _parts(shape: Any) -> Iterator[Any]:
    for part in getattr(shape, "geoms", ()):
        yield from _parts(part)
    if shape is not None and not hasattr(shape, "geoms") and (isinstance(shape, shapely.Point) or shape.length):
        yield shape


def _tags_of(properties: Mapping[str, Any]) -> dict[str, str]:
    """From the columns of whichever tool saved them."""
    tags: dict[str, str] = {}
    for key, value in ((key.strip().lower(), value) for key, value in properties.items()):
        if key in ("tags", "other_tags", "all_tags") and value:
            inner = value if isinstance(value, dict) else dict(_HSTORE.findall(str(value)))
            if not inner:
                raise ValueError(f'its \'{key}\' should be tags, such as "footway"=>"crossing"')
            tags |= _tags_of(inner)
        elif value is not None and value == value and (text := str(value).strip().removesuffix(".0")):
            tags[key] = text if key in ("barred", "name") else text.lower()
    if fclass := tags.pop("fclass", "").removesuffix("_railway").split("_grade")[0]:
        tags |= {"oneway": _GEOFABRIK_ONEWAY.get(tags.get("oneway", "b"), "no")}
        is_highway = is_known_highway(fclass) or fclass in (CROSSING, "traffic_signals", "unknown")
        tags["railway" if fclass in RAILS else "highway" if is_highway else "fclass"] = fclass
    if "kind" in tags:
        tags["kind"] = re.sub(r"[- ]", "_", tags["kind"])
    return {key: _SHORTHAND.get(value, value) for key, value in tags.items()}


def _is_foreign(tags: Tags) -> bool:
    """It says what it is, and nothing in that sounds like a road or a zone."""
    said = {key: value for key, value in tags.items() if not _SAYS_NOTHING.fullmatch(key)}
    return bool(said) and not any(
        value in RAILS
        or lanes_of({"highway": value if is_known_highway(value) else "no"})
        or _ALARMING.search(key + value)
        for key, value in said.items()
        if ":" not in key
    )


def _zone_speed(tags: dict[str, str]) -> dict[str, str]:
    """A speed that is not understood is refused, since the default might be the faster."""
    said = {key: value for key, value in tags.items() if re.search(r"speed|limit|km.?h|kph|mph", key)}
    speeds_mps = set[float]()
    for key, value in said.items():
        if key == "speed_mps":
            speeds_mps.add(round(positive(tags, key), 3))
        elif key == "speed_kmh":
            speeds_mps.add(round(positive(tags, key) / 3.6, 3))
        elif key in ("maxspeed", "limit_kmh") and (kmh := limit_kmh({key: value})):
            speeds_mps.add(round(kmh / 3.6, 3))
        else:
            raise ValueError(f"a zone's {key} is '{value}'; give its speed as a number in speed_kmh or speed_mps")
    if len(speeds_mps) > 1:
        raise ValueError(f"a zone's {' and '.join(said)} disagree; keep one")
    return {"speed_mps": str(speeds_mps.pop())} if speeds_mps else {}


def _meant(shape: Any, tags: dict[str, str], is_osm: bool) -> tuple[Any, Tags] | None:
    """With `kind` put into OpenStreetMap's words. None if it is surely no way, road, barrier or zone."""
    kind, is_point = tags.get("kind", ""), isinstance(shape, shapely.Point)
    if "needs" in tags:
        _check(tags["needs"], get_args(Needs), "needs")
    tags = tags | ({"width": str(positive(tags, "width_m"))} if "width_m" in tags else {})
    if kind in ZONES:
        return _zone(shape, tags), tags | _zone_speed(tags)
    if kind == STOP:
        if not (is_point and tags.get("name") and re.fullmatch(r"-?\d{1,3}(\.\d*)?", tags.get("yaw_deg", "0"))):
            raise ValueError("a stop should be a point with a 'name', and may have a 'yaw_deg'")
        return shape, tags
    if kind:
        kinds = _POINT_KINDS if is_point else _KINDS
        _check(kind, (*ZONES, *kinds))
        return shape, tags | kinds[kind]
    if tags.keys() & set(NODE_KEYS if is_point else WAY_KEYS) or tags.get("place") == "square":
        return shape, tags
    if (
        is_osm
        or any(map(_IS_SOMETHING_ELSE.fullmatch, tags))
        or (is_point and not tags.keys() & {"radius", "radius_m"})
    ):
        return None
    if not isinstance(shape, shapely.LineString):
        _check(kind, (*ZONES, *_KINDS))
    if unknown := [key for key in tags if not (_SAYS_NOTHING.fullmatch(key) or _DESCRIBES_A_WAY.fullmatch(key))]:
        raise ValueError(
            f"its '{unknown[0]}' is '{tags[unknown[0]]}', which does not say whether it is a footway or a road. "
            f"Give it a 'highway' tag, or a 'kind': {', '.join(_KINDS)}"
        )
    return shape, tags | _KINDS["footway"]


def _zone(shape: Any, tags: Tags) -> Any:
    if isinstance(shape, shapely.Point):
        said = tags.get("radius_m") or tags.get("radius", "")
        if not 0.0 < (radius_m := metres(said) or 0.0) <= 10_000 or "km" in said + tags.get("radiusunit", ""):
            raise ValueError("a zone that is a point needs a 'radius' in metres")
        return shape.buffer(radius_m / math.cos(math.pi / 32), quad_segs=8)
    if isinstance(shape, shapely.LineString) and not shape.is_closed:
        raise ValueError("a zone should be a polygon, or a point with a 'radius', and not an open line")
    if not shapely.make_valid(area := shapely.Polygon(shape)).area:
        raise ValueError("the zone has no area")
    return area


def _check(said: str, known: tuple[str, ...], key: str = "kind") -> None:
    if said not in known:
        nearest = "".join(f" (did you mean '{name}'?)" for name in get_close_matches(said, known, 1))
        raise ValueError(f"its '{key}' is '{said}'{nearest}, but should be one of {', '.join(known)}")


def positive(tags: Tags, key: str) -> float:
    try:
        if 0 < (value := float(tags[key])) <= 100:
            return value
    except ValueError:
        pass
    raise ValueError(f"its '{key}' is '{tags[key]}', but should be a number above zero")
