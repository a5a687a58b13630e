"""What OpenStreetMap's tags mean for a small wheeled robot."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias, get_args

from trundle.maps.footways import CROSSING, Needs
from trundle.settings import RobotSettings

Tags: TypeAlias = Mapping[str, str]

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
}
_LANE_M = 3.2
_RAILS = ("rail", "tram", "light_rail", "narrow_gauge", "subway", "funicular", "preserved")
_WIDTHS_M = {"sidewalk": 2.5, "footway": 2.5, CROSSING: 3.0, "shared": 3.5}
_SPARE_WIDTH_M = 0.25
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
_IMPASSABLE_BARRIERS = (
    "stile",
    "turnstile",
    "full-height_turnstile",
    "kissing_gate",
    "wall",
    "fence",
    "step",
    "chain",
    "log",
    "cattle_grid",
)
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
    usual = _ROAD_LANES.get(tags.get("highway", "").removesuffix("_link"), 1 if has_rails(tags) else None)
    return usual and (metres(tags.get("lanes")) or usual)


def limit_kmh(tags: Tags) -> float | None:
    match = re.fullmatch(r"([1-9]\d{0,2})(?:\.0)? ?(mph|km/h|)", tags.get("maxspeed", ""))
    return match and float(match[1]) * (1.609 if match[2] == "mph" else 1.0)


def has_rails(tags: Tags) -> bool:
    return (
        tags.get("railway") in _RAILS
        or tags.get("embedded_rails", "no") != "no"
        or tags.get("rails", "").lower() in ("yes", "true")
        or tags.get("highway") in ("busway", "bus_guideway")
    )


def has_signal(tags: Tags) -> bool:
    said = tags.get("crossing:signals", tags.get("signal", "")).lower()
    return said in ("yes", "true") or "traffic_signals" in (tags.get("crossing"), tags.get("highway"))


def needs_of(tags: Tags) -> Needs | None:
    said = tags.get("needs", "").lower()
    return next((each for each in get_args(Needs) if each == said), None)


def footway_use(tags: Tags, robot: RobotSettings) -> Use | None:
    """None if the way is not for walking on."""
    highway, on_foot = tags.get("highway"), tags.get("foot") in _ALLOWED
    if highway in ("footway", "path", "pedestrian", "steps", "corridor", "elevator") or (
        highway in ("cycleway", "bridleway", "track") and (on_foot or "segregated" in tags)
    ):
        crosses = (
            CROSSING in (tags.get("footway"), tags.get("cycleway"), tags.get("path"))
            or tags.get("crossing", "no") != "no"
        )
        kind = (
            CROSSING
            if crosses and tags.get("footway") != "traffic_island"
            else "sidewalk"
            if tags.get("footway") == "sidewalk"
            else "footway"
        )
    elif highway == "living_street" or (highway == "service" and on_foot and not any(sidewalk_uses(tags, robot))):
        kind = "shared"
    else:
        return None
    return _use(kind, tags, robot, 2.0 if kind == "shared" else 1.2 if highway == "cycleway" else 1.0)


def sidewalk_uses(tags: Tags, robot: RobotSettings) -> tuple[Use | None, Use | None]:
    """The left and right sidewalks that are tagged on a road rather than drawn."""

    def of(side: str) -> Use | None:
        general = "yes" if tags.get("sidewalk") in ("both", "yes", side) else "no"
        if tags.get(f"sidewalk:{side}", tags.get("sidewalk:both", general)) != "yes":
            return None
        own = {key: tags[key] for key in ("foot", "access", "incline", "wheelchair") if key in tags}
        for prefix in ("sidewalk:", "sidewalk:both:", f"sidewalk:{side}:"):
            own |= {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}
        return _use("sidewalk", own, robot, 1.1)

    return of("left"), of("right")


def kerb_problem(tags: Tags, robot: RobotSettings) -> str:
    height_m = metres(tags.get("kerb:height") or (tags.get("height") if tags.get("barrier") == "kerb" else None))
    too_high = (
        tags.get("kerb") in ("raised", "regular", "normal") and robot.max_step_m < 0.12
        if height_m is None
        else height_m > robot.max_step_m
    )
    return "a raised kerb" if too_high else ""


def node_problem(tags: Tags, robot: RobotSettings) -> str:
    """Why nothing can pass a node, kerbs aside."""
    if tags.get("highway") in ("elevator", "steps"):
        return "a lift" if tags["highway"] == "elevator" else "steps"
    barrier = tags.get("barrier")
    narrow = (
        metres(tags.get("maxwidth:physical") or tags.get("maxwidth")) or math.inf
    ) < robot.width_m + 2 * robot.margin_m
    closed = _is_forbidden(tags) or tags.get("locked") == "yes" or tags.get("wheelchair") == "no" or narrow
    return f"a barrier ({barrier})" if barrier in _IMPASSABLE_BARRIERS or (barrier and closed) else ""


def metres(text: str | None) -> float | None:
    match = re.match(r"""\s*[~<>]?\s*(\d{0,6}[.,]?\d{1,9})\s*(mm|cm|m|ft|in|'|"|)\s*(?:(\d+)")?""", text or "")
    return match and float(match[1].replace(",", ".")) * _METRES[match[2]] + 0.0254 * int(match[3] or 0)


def _use(kind: str, tags: Tags, robot: RobotSettings, cost: float) -> Use:
    width_m, slope = (
        metres(tags.get("width") or tags.get("est_width")) or _WIDTHS_M[kind],
        _slope(tags.get("incline", "")),
    )
    problems = {
        "steps": tags.get("highway") == "steps" or tags.get("step_count", "0") != "0",
        "a lift or escalator": tags.get("highway") == "elevator" or tags.get("conveying", "no") != "no",
        "an indoor passage": tags.get("highway") == "corridor" or tags.get("indoor", "no") != "no",
        "a way without public access": _is_forbidden(tags),
        "a way closed to wheelchairs": tags.get("wheelchair") == "no",
        "a surface too rough": tags.get("surface") in _IMPASSABLE_SURFACES
        or tags.get("smoothness") in _IMPASSABLE_SMOOTHNESS,
        "an incline too steep": slope > robot.max_slope,
        "a way too narrow": width_m < robot.width_m + _SPARE_WIDTH_M,
        "a raised kerb": kind == CROSSING and bool(kerb_problem(tags, robot)),
    }
    cost *= _SURFACE_COSTS.get(tags.get("surface", ""), 1.0) * (1.0 + 5.0 * slope) * (1.5 if width_m < 1.5 else 1.0)
    return Use(kind, min(width_m, 20.0), round(cost, 2), next((name for name, found in problems.items() if found), ""))


def _is_forbidden(tags: Tags) -> bool:
    return tags.get("foot", tags.get("access")) in _FORBIDDEN


def _slope(incline: str) -> float:
    match = re.match(r"\s*[-+]?(\d{1,3}(?:[.,]\d+)?)\s*(°?)", incline)
    if match is None:
        return 0.05 if incline in ("up", "down") else 0.0
    value = float(match[1].replace(",", "."))
    return math.tan(math.radians(min(value, 89.0))) if match[2] else value / 100
