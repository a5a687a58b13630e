"""The sensors that a simulated robot has beside its main LiDAR, and where they sit on a given chassis."""

import math
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
import shapely
import shapely.affinity
from pydantic import Field

from trundle.files.documents import Document
from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings
from trundle.sim.lidar import LidarSpec

Mount: TypeAlias = tuple[float, float, float, float, float, float]
"""x, y, z in metres and roll, pitch, yaw in degrees. A sensor looks along its x axis."""
_Angle: TypeAlias = Annotated[float, Field(ge=1, le=150)]

BODY_HEIGHTS_M = 0.08, 0.56
"""The robot's shell, which is its footprint between these heights, blocks rays and carries the bumper."""
_CAMERA_HEIGHT_M, _CAMERA_PITCH_DEG = 0.8, 55.0
_SIDE_PER_CAMERA_M = 1.5  # What one camera sees of the ground straight below it.
_RANGE_HEIGHT_M, _RANGE_SPACING_M = 0.5, 0.3


class _Ranging(Document):
    mount: Mount
    range_m: tuple[float, float]

    def model_post_init(self, _: object) -> None:
        if not 0 <= self.range_m[0] < self.range_m[1] <= 100:
            raise ValueError("range_m should be the nearest and the farthest, from 0 to 100")


class DepthCameraSpec(_Ranging):
    field_of_view_deg: tuple[_Angle, _Angle] = Field((100.0, 75.0), description="Side to side, and top to bottom.")
    width: int = Field(48, ge=2, le=640, description="Rays.")
    height: int = Field(36, ge=2, le=480)
    range_m: tuple[float, float] = (0.1, 4.0)
    noise_m: float = Field(0.005, ge=0, le=0.1, description="At 1 m. It grows with the square of the range.")


class LaserScanSpec(_Ranging):
    field_of_view_deg: float = Field(270.0, ge=10, le=360)
    rays: int = Field(540, ge=2, le=4096)
    range_m: tuple[float, float] = (0.05, 12.0)
    noise_m: float = Field(0.01, ge=0, le=0.2)


class RangeSpec(_Ranging):
    """A sonar or a radar: it hears glass, and not the ground, which it meets at a glancing angle."""

    field_of_view_deg: float = Field(25.0, ge=1, le=90, description="Of the whole cone.")
    range_m: tuple[float, float] = (0.02, 5.0)
    noise_m: float = Field(0.01, ge=0, le=0.2)


class NearFieldSpec(Document):
    depth_cameras: tuple[DepthCameraSpec, ...] | None = Field(
        None, max_length=16, description="If not given, one looks down from each side of the footprint."
    )
    lidars: tuple[LidarSpec, ...] = Field((), max_length=7, description="Merged into each scan of the main one.")
    laser_scans: tuple[LaserScanSpec, ...] = Field((), max_length=8)
    ranges: tuple[RangeSpec, ...] | None = Field(
        None, max_length=32, description="If not given, a row of them looks ahead over the robot's width."
    )
    bumper: bool = True


BUMPER_ALONE = NearFieldSpec(depth_cameras=(), ranges=())


@dataclass(frozen=True)
class Rig:
    """A `NearFieldSpec` with every mount worked out."""

    depth_cameras: tuple[DepthCameraSpec, ...] = ()
    lidars: tuple[LidarSpec, ...] = ()
    laser_scans: tuple[LaserScanSpec, ...] = ()
    ranges: tuple[RangeSpec, ...] = ()
    bumper: bool = False


def rig_for(spec: NearFieldSpec | None, robot: RobotSettings) -> Rig:
    """`None` is a robot with its LiDAR alone."""
    if spec is None:
        return Rig()
    outline = shapely.Polygon(shape_of(robot).corners)
    cameras = _cameras_round(outline) if spec.depth_cameras is None else spec.depth_cameras
    ranges = _ranges_across(outline) if spec.ranges is None else spec.ranges
    return Rig(cameras, spec.lidars, spec.laser_scans, ranges, spec.bumper)


def _cameras_round(outline: shapely.Polygon) -> tuple[DepthCameraSpec, ...]:
    """Front, left, rear and right. A side that is too long for one camera gets more."""
    cameras = []
    for yaw_deg in (0.0, 90.0, 180.0, -90.0):
        side_m = np.ptp(_seen_from(outline, yaw_deg).bounds[1::2])
        count = math.ceil(round(side_m / _SIDE_PER_CAMERA_M, 6))
        for share in (np.arange(count) + 0.5) / count:
            x, y = _on_edge(outline, yaw_deg, share)
            cameras.append(DepthCameraSpec(mount=(x, y, _CAMERA_HEIGHT_M, 0.0, _CAMERA_PITCH_DEG, yaw_deg)))
    return tuple(cameras)


def _ranges_across(outline: shapely.Polygon) -> tuple[RangeSpec, ...]:
    count = math.ceil(np.ptp(outline.bounds[1::2]) / _RANGE_SPACING_M) + 1
    return tuple(
        RangeSpec(mount=(*_on_edge(outline, 0.0, share), _RANGE_HEIGHT_M, 0.0, 0.0, 0.0))
        for share in np.linspace(0.05, 0.95, count)
    )


def _seen_from(outline: shapely.Polygon, yaw_deg: float) -> shapely.Polygon:
    """In a frame whose x axis has that yaw."""
    return shapely.affinity.rotate(outline, -yaw_deg, (0, 0))


def _on_edge(outline: shapely.Polygon, yaw_deg: float, share: float) -> tuple[float, float]:
    """The outline's outermost point in a direction, at a share of its breadth from right to left."""
    turned = _seen_from(outline, yaw_deg)
    back_m, right_m, out_m, left_m = turned.bounds
    aside_m = right_m + share * (left_m - right_m)
    edge_m = turned.intersection(shapely.LineString([(back_m - 1, aside_m), (out_m + 1, aside_m)])).bounds[2]
    point = shapely.affinity.rotate(shapely.Point(edge_m, aside_m), yaw_deg, (0, 0))
    return round(point.x, 4), round(point.y, 4)
