"""What the camera's ground means for a course: edges to keep off, and a lower speed when it cannot be trusted."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Polyline, Pose2, to_body
from trundle.perception.ground import CELL_M, Ground, Surface
from trundle.planning.course import Course
from trundle.planning.robot import Robot
from trundle.settings import CameraSettings

_LATE_NS = 10**9
_ROAD_EXPECTED_M = 3.0
_SPECK = np.ones((3, 3), bool)
_STRIP_PATIENCE_NS, _STRIP_MPS = 3 * 10**9, 0.5
_STRIP_REACH_M, _FAR_BANK_M = 6.0, 1.2
_NONE: Floats = np.empty((0, 2))


class GroundRules:
    """The edges join the corridor's, so all three planners pay for coming near them and none plans across."""

    def __init__(self, settings: CameraSettings, robot: Robot) -> None:
        self._settings, self._robot = settings, robot
        self._ground: Ground | None = None
        self._edges, self._edge_is_road = _NONE, np.empty(0, bool)
        self._strip, self._dead_end_ns = _NONE, (0, 0)
        self.caution = ""
        """Why the robot is going slowly, if it is."""

    def see(self, ground: Ground) -> None:
        self._ground = ground
        barred = ndimage.binary_opening(ground.surfaces > Surface.PAVEMENT, _SPECK)
        # The robot is in the middle. If it stands on such ground already, an edge would only shut it in.
        regions, middle = ndimage.label(barred)[0], (len(barred) // 2,) * 2
        barred &= regions != regions[middle]
        edges: Bools = barred & ~ndimage.binary_erosion(barred)
        self._edges = ground.corner_odom + (np.argwhere(edges) + 0.5) * CELL_M
        self._edge_is_road = ground.surfaces[edges] == Surface.ROAD

    def applied(self, now_ns: int, course: Course, pose: Pose2, roads_odom: Floats) -> Course:
        """`roads_odom` holds points of the route that are meant to be on asphalt."""
        if not self._settings.model:
            return course
        if (
            len(self._strip)
            and not 1.5 * self._robot.radius < math.dist(self._strip[-1], pose[:2]) < 2 * _STRIP_REACH_M
        ):
            self._strip = _NONE
        edges, robot = self._edges, self._robot
        own_room = np.array([robot.length, robot.width]) / 2 + robot.margin
        kept = (np.abs(to_body(pose, edges)) > own_room).any(axis=1)
        kept &= ~(self._edge_is_road & are_near(edges, roads_odom, _ROAD_EXPECTED_M))
        kept &= ~are_near(edges, self._strip, robot.radius + robot.margin + 0.3)
        limit_mps, self.caution = math.inf, ""
        if self._ground is None or abs(now_ns - self._ground.stamp_ns) > _LATE_NS:
            limit_mps, self.caution = self._settings.careful_speed_mps, "no camera"
        if len(self._strip):
            limit_mps, self.caution = min(limit_mps, _STRIP_MPS), "crossing a strip that is not pavement"
        fence = np.vstack([course.fence, edges[kept]])
        return replace(course, fence=fence, speed_limit_mps=min(course.speed_limit_mps, limit_mps))

    def note_dead_end(self, now_ns: int, line_odom: Floats) -> None:
        """A driveway looks like a road. If the footway leads over it to pavement in sight, the map is believed."""
        since_ns, last_ns = self._dead_end_ns
        self._dead_end_ns = (since_ns if abs(now_ns - last_ns) < _LATE_NS else now_ns, now_ns)
        if self._ground is None or len(self._strip) or now_ns - self._dead_end_ns[0] < _STRIP_PATIENCE_NS:
            return
        ahead = Polyline(Polyline(line_odom).cut(0.0, _STRIP_REACH_M)).resampled(CELL_M)
        barred = np.flatnonzero(self._ground.at(ahead) > Surface.PAVEMENT)
        if len(barred) and _has_far_bank(self._ground, ahead[barred[-1] + 1 :]):
            onward = Polyline(line_odom).cut(0.0, barred[-1] * CELL_M + 3 * self._robot.radius)
            self._strip = Polyline(onward).resampled(CELL_M)


def _has_far_bank(ground: Ground, beyond_odom: Floats) -> bool:
    """Far off, a few wrong pixels make a patch of pavement, so only a broad and unbroken one counts.

    It need not begin at once, since the strip's edge may be slanted.
    """
    cells = round(_FAR_BANK_M / CELL_M)
    bank = beyond_odom[: 2 * cells]
    if len(bank) < cells:
        return False
    left = (bank[-1] - bank[0])[::-1] * (-1, 1) / math.dist(bank[-1], bank[0])
    area = bank[:, None] + np.linspace(-0.5, 0.5, cells + 1)[:, None] * _FAR_BANK_M * left
    paved = (ground.at(area.reshape(-1, 2)) == Surface.PAVEMENT).reshape(len(bank), -1).all(axis=1)
    return bool(ndimage.binary_erosion(paved, np.ones(cells, bool)).any())
