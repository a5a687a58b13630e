"""What a simulated district is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from pydantic import Field

from trundle.arrays import Floats
from trundle.files.documents import Document
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Polyline, Pose2, to_world
from trundle.maps.footways import Footway, Road
from trundle.sim.scene import Solid, disc, quad, rectangle

KERB_M = 0.12
RAMP_LENGTH_M = 1.6
WORLD_ORIGIN = GeodeticOrigin(latitude_deg=52.0, longitude_deg=5.0, altitude_m=10.0, heading_deg=20.0)


class DistrictSpec(Document):
    seed: int = Field(0, ge=0, description="Decides the blocks, buildings, trees and poles.")
    columns: int = Field(2, ge=1, le=8, description="Blocks from west to east.")
    rows: int = Field(1, ge=1, le=8, description="Blocks from south to north.")
    block_m: tuple[float, float] = Field((72.0, 48.0), description="A typical block's length and depth; 30 to 150.")
    crossing_skew_deg: float = Field(0.0, ge=0, le=30, description="Of each crossing between blocks, from square.")
    osm: Path | None = Field(None, description="An OpenStreetMap file to build from, in place of blocks.")
    centre: tuple[float, float] = Field((0.0, 0.0), description="With `osm`: the latitude and longitude of (0, 0).")
    radius_m: float = Field(80.0, ge=20, le=500, description="With `osm`: how far the footways reach.")

    def model_post_init(self, _: object) -> None:
        if not all(30 <= side_m <= 150 for side_m in self.block_m):
            raise ValueError("each side in block_m should be from 30 to 150")
        if abs(self.centre[0]) > 90 or abs(self.centre[1]) > 180:
            raise ValueError("centre should be a latitude and a longitude")


@dataclass(frozen=True)
class Scanned:
    """What a district has if it is made from a map, and so is not level."""

    triangles: Floats
    """Of all that stands on the ground, for the sensors."""
    solids: list[Solid]
    """The same for the referee, with heights above a level street."""
    roadway: shapely.Geometry
    rough_ground_m: Callable[[Floats], Floats]


@dataclass
class District:
    """Everything that is the same on every visit."""

    walkable: shapely.Geometry
    """Where the referee lets the robot be."""
    solids: list[Solid] = field(default_factory=list)
    """What the robot must not touch."""
    surfaces: list[Floats] = field(default_factory=list)
    """Ground and foliage, as (N, 3, 3) triangles."""
    footways: list[Footway] = field(default_factory=list)
    roads: list[Road] = field(default_factory=list)
    promenades: list[Polyline] = field(default_factory=list)
    """The lines that people walk along."""
    lanes: list[Polyline] = field(default_factory=list)
    parking: list[Pose2] = field(default_factory=list)
    doors: list[Pose2] = field(default_factory=list)
    """Places to deliver to, each headed along its sidewalk."""
    origin: GeodeticOrigin | None = WORLD_ORIGIN
    scanned: Scanned | None = None

    def add_ramp(self, kerb: Pose2, width_m: float) -> shapely.Polygon:
        """A dropped kerb that climbs along the pose's x axis. Returns the area to cut out of the sidewalk."""
        half_m = width_m / 2
        corners = to_world(
            kerb, np.array([[0, half_m], [0, -half_m], [RAMP_LENGTH_M, -half_m], [RAMP_LENGTH_M, half_m]])
        )
        self.surfaces.append(quad(np.column_stack([corners, [0.0, 0.0, KERB_M, KERB_M]])))
        for side in (-1, 1):  # The part of each flank that is too high to drive over.
            x, y = to_world(kerb, np.array([0.3, side * (half_m + 0.01)]))
            self.solids.append(Solid("kerb", rectangle((x, y, kerb[2]), 0.6, 0.02), 0.0, KERB_M))
        return shapely.Polygon(corners)

    def add_pole(self, xy: Floats, rng: np.random.Generator) -> None:
        self.solids.append(Solid("pole", disc(xy, rng.uniform(0.05, 0.1)), 0.0, rng.uniform(3.0, 7.0)))

    def add_tree(self, xy: Floats, rng: np.random.Generator) -> None:
        trunk_m, crown_m = rng.uniform(2.6, 3.6), rng.uniform(1.3, 2.2)
        self.solids.append(Solid("tree", disc(xy, rng.uniform(0.12, 0.25)), 0.0, trunk_m + crown_m))
        directions = rng.normal(size=(160, 1, 3))
        directions *= rng.uniform(0.2, 1.0, (160, 1, 1)) ** (1 / 3) / np.linalg.norm(directions, axis=2, keepdims=True)
        self.surfaces.append([*xy, trunk_m + crown_m] + crown_m * directions + rng.uniform(-0.4, 0.4, (160, 3, 3)))


def parked_vehicle(pose: Pose2, van: bool) -> list[Solid]:
    if van:
        return [Solid("parked van", rectangle(pose, 5.4, 1.9), 0.25, 2.4)]
    x, y = to_world(pose, np.array([-0.2, 0.0]))
    body, cabin = rectangle(pose, 4.3, 1.75), rectangle((x, y, pose[2]), 2.3, 1.55)
    return [Solid("parked car", body, 0.2, 0.9), Solid("parked car", cabin, 0.9, 1.45)]


def park_cars(district: District, share: float, rng: np.random.Generator) -> list[Solid]:
    """A different set for each visit, so that the map is always somewhat out of date."""
    solids = []
    for x, y, yaw in district.parking:
        if rng.random() < share:
            x, y = to_world((x, y, yaw), np.array([rng.uniform(-0.4, 0.4), rng.uniform(-0.05, 0.05)]))
            solids += parked_vehicle((x, y, yaw), van=rng.random() < 0.2)
    return solids
