"""Scenarios: what happens in one simulated delivery."""

from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from trundle.errors import InputError
from trundle.files.atomic import protect
from trundle.files.documents import Document, load_document
from trundle.sim.camera import CameraSpec
from trundle.sim.district import DistrictSpec
from trundle.sim.faults import Fault
from trundle.sim.lidar import LidarSpec
from trundle.sim.near_field import NearFieldSpec
from trundle.sim.props import Grip, Hole, Obstacle, Passage, Patch, Paving, Puddle
from trundle.sim.road_rules import CrossingRules, Drivers, ScriptedVehicle
from trundle.sim.scripts import Driveway, Thing

_DATA = Path(str(files("trundle"))) / "data"
_NOT_ON_A_MAP = ("district", "holes", "puddles", "paving", "patches", "sumo", "footway_offset_m", "camera")


class ScriptedWalker(Document):
    """Someone who walks a given path and takes no notice of the robot."""

    path: tuple[tuple[float, float], ...] = Field(min_length=1)
    kind: Literal["person", "bicycle"] = "person"
    speed_mps: float = Field(1.4, ge=0, le=8)
    starts_within_m: float | None = Field(None, gt=0, description="Waits until the robot is this near.")
    action: Literal["running", "waving", "fallen"] | None = Field(None, description="Else they walk or stand.")
    until_s: float | None = Field(None, ge=0, description="When a wave ends.")
    yaw_deg: float = Field(0.0, description="Where they face before they move.")


class Kidnap(Document):
    """The robot is carried off between two scans. Neither its wheels nor its IMU notice."""

    at_s: float = Field(ge=0)
    to: tuple[float, float, float] = Field(description="x and y in metres, yaw in degrees.")


class Scenario(Document):
    description: str = ""
    district: DistrictSpec = Field(DistrictSpec(), description="A shipped district's name, or its keys.")
    map: Path | None = Field(None, description="A map folder with footways, to drive in in place of a district.")
    start: tuple[float, float, float] = Field(description="x and y in metres, yaw in degrees.")
    goal: tuple[float, float]
    via: tuple[tuple[float, float], ...] = Field((), description="Stops before the goal, such as a pickup.")
    hint: tuple[float, float, float] | None = Field(
        None, description="An initial pose to tell the robot, right or wrong."
    )
    faults: tuple[Fault, ...] = ()
    kidnaps: tuple[Kidnap, ...] = ()
    people: int = Field(12, ge=0, le=500, description="Walkers scattered over the sidewalks.")
    child_share: float = Field(0.0, ge=0, le=1, description="Of those walkers.")
    dog_share: float = Field(0.0, ge=0, le=1)
    heedless_share: float = Field(0.0, ge=0, le=1, description="Those who step round the robot only if it stands.")
    walkers: tuple[ScriptedWalker, ...] = ()
    things: tuple[Thing, ...] = ()
    driveways: tuple[Driveway, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    passages: tuple[Passage, ...] = ()
    holes: tuple[Hole, ...] = ()
    puddles: tuple[Puddle, ...] = ()
    paving: tuple[Paving, ...] = ()
    patches: tuple[Patch, ...] = ()
    vans: tuple[tuple[float, float, float], ...] = Field((), description="Parked vans: x, y and yaw in degrees.")
    traffic: float = Field(
        150.0, ge=0, le=1200, description="Cars and bicycles an hour in each lane, at up to 50 km/h."
    )
    drivers: Drivers = Drivers()
    vehicles: tuple[ScriptedVehicle, ...] = ()
    crossings: CrossingRules = CrossingRules()
    sumo: bool = Field(
        False, description="SUMO drives the traffic, the signals and the people of a district from `osm`."
    )
    footway_offset_m: tuple[float, float] = Field(
        (0.0, 0.0), description="The robot gets a street map that is off by this much."
    )
    operator: bool = Field(
        True, description="Someone permits each crossing, resumes the robot at a stop, and helps when it asks."
    )
    loading_s: float = Field(3.0, ge=0, description="How long the operator leaves the robot at a stop.")
    parked_share: float = Field(0.5, ge=0, le=1, description="The share of parking places taken.")
    removed_share: float = Field(0.0, ge=0, le=1, description="The share of porches and poles gone since the survey.")
    lidar: LidarSpec = LidarSpec()
    near_field: NearFieldSpec | None = Field(
        default_factory=NearFieldSpec, description="Depth cameras, range sensors and a bumper; `null` for none."
    )
    camera: CameraSpec | None = Field(None, description="`{}` for the usual one; `null` for none.")
    more_cameras: tuple[CameraSpec, ...] = Field((), max_length=3, description="Beside that one.")
    actuation_delay_s: float = Field(0.12, ge=0, le=1, description="From the end of a scan to the wheels.")
    grip: Grip = Grip()
    time_limit_s: float = Field(400.0, gt=0, le=7200)
    seed: int = Field(0, ge=0, description="Decides people, parked cars and sensor noise.")

    def model_post_init(self, _: object) -> None:
        if self.map is None and "district" not in self.model_fields_set:
            raise ValueError("it needs a district or a map")
        if self.map and (
            keys := [key for key in _NOT_ON_A_MAP if getattr(self, key) != Scenario.model_fields[key].default]
        ):
            raise ValueError(f"a scenario with a map cannot have {', '.join(keys)}")
        if self.sumo and (self.district.osm is None or self.vehicles or self.crossings.signal):
            raise ValueError("sumo needs a district from osm, and brings its own vehicles and signals")

    @field_validator("district", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        shipped = {path.stem: path for path in (_DATA / "maps").glob("*.yaml")}
        if value not in shipped:
            raise ValueError(f"no such district is shipped; use {', '.join(sorted(shipped))}, or keys such as 'seed'")
        return load_document(shipped[value], DistrictSpec, "district")


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_DATA / "scenarios").glob("*.yaml"))}


def load_scenario(name_or_path: str) -> Scenario:
    shipped, path = shipped_scenarios(), Path(name_or_path)
    if not (path.is_file() or (path.suffix and name_or_path not in shipped)):
        path = _shipped(name_or_path, shipped)
    scenario = load_document(path, Scenario, "scenario")
    if scenario.map:
        protect([folder := (path.parent / scenario.map.expanduser()).resolve()])
        return scenario.model_copy(update={"map": folder})
    if scenario.district.osm is None:
        return scenario
    osm = (path.parent / scenario.district.osm.expanduser()).resolve()
    protect([osm])
    return scenario.model_copy(update={"district": scenario.district.model_copy(update={"osm": osm})})


def _shipped(name_or_path: str, shipped: dict[str, Path]) -> Path:
    if name_or_path not in shipped:
        nearest = "".join(f" Did you mean '{name}'?" for name in get_close_matches(name_or_path, shipped, 1))
        raise InputError(
            f"There is no scenario '{name_or_path}'.{nearest} Give a YAML file or one of: {', '.join(shipped)}."
        )
    return shipped[name_or_path]
