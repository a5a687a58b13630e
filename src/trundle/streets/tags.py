"""What OpenStreetMap's tags mean for a small wheeled robot."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias, get_args

from trundle.maps.footways import CROSSING, TOO_NARROW, Needs, least_width_m
from trundle.settings import RobotSettings

Tags: TypeAlias = Mapping[str, str]

WAY_KEYS = ("highway", "railway", "aeroway", "barrier", "area:highway")
_KERB_KEYS = tuple(f"{name}{side}" for name in ("kerb", "curb") for side in ("", ":left", ":right", ":both"))
NODE_KEYS = (
    *("highway", "railway", "barrier", "crossing", "ford", "door", "automatic_door", "entrance", "sloped_curb"),
    *("maxwidth", "maxwidth:physical", "step_count", *_KERB_KEYS, *(f"{key}:height" for key in _KERB_KEYS)),
)
_ROAD_LANES = {
    "motorway": 4,
    "trunk": 4,
    "primary": 3,
    "secondary": 2.5,
    "tertiary": 2,
    "unclassified": 2,
    "residential": 2,
    "road": 2,
    "busway": 1,
    "bus_guideway": 1,
    "service": 1,
    "track": 1,
}
_WALKED = ("footway", "path", "pedestrian", "steps", "corridor", "elevator", CROSSING)
_WALKED_IF_ALLOWED = ("cycleway", "bridleway", "track")
_NO_TRAFFIC = (
    *("no", "abandoned", "disused", "razed", "dismantled", "proposed", "planned", "construction", "platform"),
    *("platform_edge", "station", "bus_stop", "trail", "via_ferrata", "ladder", "traffic_island", "living_street"),
)
_LANE_M = 3.2
RAILS = ("rail", "tram", "light_rail", "narrow_gauge", "subway", "funicular", "monorail", "miniature", "rack")
_WIDTHS_M = {"sidewalk": 2.5, "footway": 2.5, CROSSING: 3.0, "shared": 3.5}
_ALLOWED = ("yes", "designated", "permissive", "official")
_FORBIDDEN = ("no", "private", "use_sidepath", "military", "permit")
_SURFACE_COSTS = (
    dict.fromkeys(("sett", "compacted", "wood", "metal"), 1.3)
    | dict.fromkeys(("cobblestone", "fine_gravel"), 1.8)
    | dict.fromkeys(("unpaved", "gravel", "grass_paver", "unhewn_cobblestone", "pebblestone"), 4.0)
)
_IMPASSABLE_SURFACES = (
    "sand",
    "mud",
    "grass",
    "ground",
    "dirt",
    "earth",
    "rock",
    "woodchips",
    "stepping_stones",
    "snow",
    "ice",
)
_IMPASSABLE_SMOOTHNESS = ("very_bad", "horrible", "very_horrible", "impassable")
_PASSABLE_BARRIERS = (
    *("no", "kerb", "entrance", "bollard", "block", "planter", "cycle_barrier", "height_restrictor", "toll_booth"),
    *("gate", "lift_gate", "swing_gate", "sliding_gate"),
)
_LOW_KERBS = ("no", "none", "lowered", "flush", "dropped", "sloped", "lowered_and_sloped")
_USUAL_KERB_M = 0.12
_METRES = {"": 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "'": 0.3048, "in": 0.0254, '"': 0.0254}


@dataclass(frozen=True)
class Use:
    kind: str
    width_m: float
    cost: float
    barred: str


def road_width_m(tags: Tags) -> float | None:
    """None if no vehicles use the way."""
    if (lanes := lanes_of(tags)) is None or tags.get("area") == "yes":
        return None
    return min(metres(tags.get("width")) or _LANE_M * lanes, 40.0)


def lanes_of(tags: Tags) -> float | None:
    """A highway of an unknown kind is taken for a road."""
    highway = tags.get("highway", "no").removesuffix("_link")
    usual = _ROAD_LANES.get(highway, None if is_known_highway(highway) else 2)
    if highway == "track" and walking_kind(tags):
        usual = None
    usual = usual or (1 if has_rails(tags) and not walking_kind(tags) else None)
    return usual and (metres(tags.get("lanes")) or usual)


def is_known_highway(value: str) -> bool:
    return value.removesuffix("_link") in (*_ROAD_LANES, *_WALKED, *_WALKED_IF_ALLOWED, *_NO_TRAFFIC)


def is_road_area(tags: Tags) -> bool:
    """Of a polygon."""
    line = {**tags, "highway": tags.get("area:highway") or tags.get("highway", "no")}
    is_named = "area:highway" not in tags or is_known_highway(line["highway"])
    return walking_kind(tags) == CROSSING or bool(is_named and lanes_of(line) and line["highway"] != "service")


def layer_of(tags: Tags) -> int:
    said = [int(match[0]) for key in ("layer", "level") if (match := re.match(r"-?\d{1,2}", tags.get(key, "0")))]
    is_tunnel = tags.get("tunnel", "no") not in ("no", "building_passage")
    return next(filter(None, (*said[:1], (tags.get("bridge", "no") != "no") - is_tunnel, *said[1:])), 0)


def limit_kmh(tags: Tags) -> float | None:
    match = re.fullmatch(r"([1-9]\d{0,2}(?:\.\d+)?) ?(mph|km/h|)", tags.get("maxspeed", tags.get("limit_kmh", "")))
    return match and float(match[1]) * (1.609 if match[2] == "mph" else 1.0)


def has_rails(tags: Tags) -> bool:
    """Or other traffic that cannot be expected to stop."""
    return (
        tags.get("railway", "no") not in _NO_TRAFFIC
        or "yes" in (tags.get("rails"), "no" if tags.get("embedded_rails", "no") == "no" else "yes")
        or tags.get("highway") in ("busway", "bus_guideway", "raceway")
        or tags.get("aeroway") in ("runway", "taxiway")
    )


def marks_rails(tags: Tags) -> bool:
    return tags.get("railway") in (CROSSING, "level_crossing", "tram_crossing", "tram_level_crossing")


def marks_a_crossing(tags: Tags) -> bool:
    return tags.get("highway") == CROSSING or tags.get(CROSSING, "no") != "no" or marks_rails(tags)


def has_signal(tags: Tags) -> bool:
    said = tags.get("crossing:signals", tags.get("signal"))
    return said == "yes" or "traffic_signals" in (tags.get("crossing"), tags.get("highway"))


def needs_of(tags: Tags) -> Needs | None:
    said = "operator" if has_rails(tags) else tags.get("needs")
    return next((each for each in get_args(Needs) if each == said), None)


def walking_kind(tags: Tags) -> str | None:
    """None if the way is not for walking on."""
    highway, on_foot = tags.get("highway"), tags.get("foot") in _ALLOWED
    if highway in _WALKED or (highway in _WALKED_IF_ALLOWED and (on_foot or "segregated" in tags)):
        crosses = CROSSING in (highway, tags.get("footway"), tags.get("cycleway"), tags.get("path"))
        if (crosses or tags.get(CROSSING, "no") != "no") and tags.get("footway") != "traffic_island":
            return CROSSING
        return "sidewalk" if tags.get("footway") == "sidewalk" else "footway"
    is_shared = highway == "service" and on_foot and not any(_has_sidewalk(tags, side) for side in ("left", "right"))
    return "shared" if is_shared or highway == "living_street" else None


def footway_use(tags: Tags, robot: RobotSettings) -> Use | None:
    kind = walking_kind(tags)
    cost = 2.0 if kind == "shared" else 1.2 if tags.get("highway") == "cycleway" else 1.0
    return _use(kind, tags, robot, cost) if kind else None


def _has_sidewalk(tags: Tags, side: str) -> bool:
    general = "yes" if tags.get("sidewalk") in ("both", "yes", side) else "no"
    return tags.get(f"sidewalk:{side}", tags.get("sidewalk:both", general)) == "yes"


def sidewalk_uses(tags: Tags, robot: RobotSettings) -> tuple[Use | None, Use | None]:
    """The left and right sidewalks that are tagged on a road rather than drawn."""

    def of(side: str) -> Use | None:
        if not _has_sidewalk(tags, side):
            return None
        own = {key: tags[key] for key in ("foot", "access", "incline", "wheelchair") if key in tags}
        for prefix in ("sidewalk:", "sidewalk:both:", f"sidewalk:{side}:"):
            own |= {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}
        return _use("sidewalk", own, robot, 1.1)

    return of("left"), of("right")


def kerb_problem(tags: Tags, robot: RobotSettings) -> str:
    """A kerb that is not said to be low is taken to be raised, but for a line that only shows where the road ends."""
    is_kerb = tags.get("barrier") in ("kerb", "curb")
    heights = [*(tags.get(f"{key}:height") for key in _KERB_KEYS), tags.get("height") if is_kerb else None]
    heights_m = [
        height_m for text in heights for each in (text or "").split(";") if (height_m := metres(each)) is not None
    ]
    said = [each.strip() for key in _KERB_KEYS if key in tags for each in tags[key].split(";")]
    said += {"no": ["raised"], None: []}.get(tags.get("sloped_curb"), ["sloped"])
    said = said or ["raised"] * (is_kerb and "line" not in tags and tags.get("wheelchair") != "yes")
    guesses_m = [_USUAL_KERB_M if (own_m := metres(each)) is None else own_m for each in said if each not in _LOW_KERBS]
    return "a raised kerb" if max(heights_m or guesses_m, default=0.0) > robot.max_step_m else ""


def is_door(tags: Tags) -> bool:
    said = tags.get("door", tags.get("automatic_door", "entrance" in tags and "barrier" not in tags and "yes"))
    return said not in (False, "no") or ("automatic_door" in tags and "door" not in tags)


def opening_m(tags: Tags) -> float:
    """Of a node."""
    keys = ("maxwidth:physical", "maxwidth", *("width", "opening", "spacing") * (tags.get("barrier", "kerb") != "kerb"))
    return min((width_m for key in keys if (width_m := metres(tags.get(key))) is not None), default=math.inf)


def node_problem(tags: Tags, robot: RobotSettings) -> str:
    """Why nothing can pass a node, kerbs aside."""
    barrier = tags.get("barrier", "no").replace("curb", "kerb")
    is_shut = _is_forbidden(tags) or tags.get("locked") == "yes" or tags.get("wheelchair") == "no"
    problems = {
        "a lift": tags.get("highway") == "elevator",
        "steps": tags.get("highway") == "steps" or tags.get("step_count", "0") != "0",
        "a ford": _is_ford(tags),
        "a door": is_door(tags),
        f"a barrier ({barrier})": barrier not in _PASSABLE_BARRIERS or (barrier != "no" and is_shut),
        TOO_NARROW: opening_m(tags) < least_width_m(robot),
    }
    return next((name for name, found in problems.items() if found), "")


def metres(text: str | None) -> float | None:
    match = re.match(r"""\s*[~<>]?\s*(\d{0,6}[.,]?\d{1,9})\s*(mm|cm|m|ft|in|'|"|)\s*(?:(\d+)")?""", text or "")
    return match and float(match[1].replace(",", ".")) * _METRES[match[2]] + 0.0254 * int(match[3] or 0)


def _use(kind: str, tags: Tags, robot: RobotSettings, cost: float) -> Use:
    width_m, slope = (
        metres(tags.get("width") or tags.get("est_width")) or _WIDTHS_M[kind],
        _slope(tags.get("incline", "")),
    )
    width_m = min(width_m, metres(tags.get("maxwidth:physical") or tags.get("maxwidth")) or math.inf)
    problems = {
        "steps": tags.get("highway") == "steps" or tags.get("step_count", "0") != "0",
        "a lift or escalator": tags.get("highway") == "elevator" or tags.get("conveying", "no") != "no",
        "an indoor passage": tags.get("highway") == "corridor" or tags.get("indoor", "no") != "no",
        "a way without public access": _is_forbidden(tags),
        "a way closed to wheelchairs": tags.get("wheelchair") == "no",
        "a surface too rough": tags.get("surface") in _IMPASSABLE_SURFACES
        or tags.get("smoothness") in _IMPASSABLE_SMOOTHNESS,
        "an incline too steep": slope > robot.max_slope,
        "a ford": _is_ford(tags),
        "rails along it": kind != CROSSING and has_rails(tags),
        TOO_NARROW: width_m < least_width_m(robot),
        "a raised kerb": kind == CROSSING and bool(kerb_problem(tags, robot)),
    }
    cost *= _SURFACE_COSTS.get(tags.get("surface", ""), 1.0) * (1.0 + 5.0 * slope) * (1.5 if width_m < 1.5 else 1.0)
    return Use(
        kind,
        min(width_m, 100.0 if "width_m" in tags else 20.0),
        round(cost, 2),
        next((name for name, found in problems.items() if found), ""),
    )


def _is_ford(tags: Tags) -> bool:
    return tags.get("ford", "no") != "no" or tags.get("highway") == "ford"


def _is_forbidden(tags: Tags) -> bool:
    return tags.get("foot", tags.get("access")) in _FORBIDDEN


def _slope(incline: str) -> float:
    match = re.match(r"\s*[-+]?(\d{1,3}(?:[.,]\d+)?)\s*(°?)", incline)
    if match is None:
        return 0.05 if incline in ("up", "down") else 0.0
    value = float(match[1].replace(",", "."))
    return math.tan(math.radians(min(value, 89.0))) if match[2] else value / 100
