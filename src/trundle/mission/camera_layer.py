"""What the camera means for a corridor: ground and people to keep off, and a lower speed when it cannot be trusted."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Polyline, to_body
from trundle.mission.camera_record import CameraRecord
from trundle.mission.corridor import Corridor
from trundle.perception.ground import CELL_M, Ground, Surface
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.robot.footprint import covers
from trundle.settings import CameraSettings

_LATE_NS = 10**9  # By then the robot has used up a good part of the ground that it has seen.
_ROAD_EXPECTED_M = 3.0  # A crossing's width, and the error of its place in a street map.
_OUTLIER = np.ones((3, 3), bool)
_STRIP_PATIENCE_NS, _STRIP_MPS = 3 * 10**9, 0.5  # Time for nearer pictures to outvote a wrong one.
_STRIP_REACH_M, _FAR_BANK_M = 6.0, 1.2  # As far as the ground is mapped; room to stand on.
_STRIP_ROOM_M = 0.3  # Beside the robot, so that DWA finds the opening.
_FALLEN_ROOM_M = 1.5  # From their hips: an outstretched arm, and as much again.
_CIRCLE = np.array([(math.cos(k * math.tau / 90), math.sin(k * math.tau / 90)) for k in range(90)])
_NONE: Floats = np.empty((0, 2))


def fallen_odom(world: World) -> Floats:
    return np.array([(each.x, each.y) for each in world.actions if each.action == "fallen"]).reshape(-1, 2)


class CameraLayer:
    """Its edges join the corridor's, so every planner pays for coming near them and none plans across."""

    def __init__(self, settings: CameraSettings, robot: Robot) -> None:
        self._settings, self._robot = settings, robot
        self._ground: Ground | None = None
        self._edges, self._edge_is_road = _NONE, np.empty(0, bool)
        self._strip, self._dead_end_ns, self._record = _NONE, (0, 0), CameraRecord()

    def applied(self, world: World, corridor: Corridor, roads_odom: Floats, at_dead_end: bool) -> Corridor:
        """`roads_odom` holds points of the route that are meant to be on asphalt."""
        fences, limits, now_ns = [corridor.fence], list(corridor.limits), world.seen.stamp_ns
        for place in fallen_odom(world):  # If they fall beside the robot, the circle must leave it a way out.
            room_m = math.dist(place, world.pose[:2]) - self._robot.shape.radius_m - self._robot.margin
            fences.append(place + _CIRCLE * np.clip(room_m, 0.0, _FALLEN_ROOM_M))
        if self._settings.model:
            if world.ground is not self._ground:
                self._see(world.ground)
            if at_dead_end and corridor.line is not None:
                self._note_dead_end(now_ns, corridor.line)
            if self._ground is not None:
                self._record.drive(self._ground, world.pose[:2], roads_odom)
            if self._record.is_set_aside:
                limits.append(SpeedLimit(self._settings.careful_speed_mps, reasons.CAMERA_WRONG))
            else:
                fences.append(self._barred_edges(world, roads_odom))
            if self._ground is None or abs(now_ns - self._ground.stamp_ns) > _LATE_NS:
                limits.append(SpeedLimit(self._settings.careful_speed_mps, reasons.NO_CAMERA))
            if len(self._strip):
                limits.append(SpeedLimit(_STRIP_MPS, reasons.STRIP))
        return replace(corridor, fence=np.vstack(fences), limits=tuple(limits))

    def _see(self, ground: Ground | None) -> None:
        self._ground = ground
        if ground is None:  # Odometry was reset.
            self._edges, self._edge_is_road, self._strip = _NONE, np.empty(0, bool), _NONE
            return
        barred = ndimage.binary_opening(ground.surfaces > Surface.PAVEMENT, _OUTLIER)
        # The robot is in the middle. If it stands on such ground already, an edge would only shut it in.
        regions, middle = ndimage.label(barred)[0], (len(barred) // 2,) * 2
        barred &= regions != regions[middle]
        edges: Bools = barred & ~ndimage.binary_erosion(barred)
        self._edges = ground.corner_odom + (np.argwhere(edges) + 0.5) * CELL_M
        self._edge_is_road = ground.surfaces[edges] == Surface.ROAD

    def _barred_edges(self, world: World, roads_odom: Floats) -> Floats:
        edges, shape, margin_m = self._edges, self._robot.shape, self._robot.margin
        if (
            len(self._strip)
            and not 1.5 * shape.radius_m < math.dist(self._strip[-1], world.pose[:2]) < 2 * _STRIP_REACH_M
        ):
            self._strip = _NONE
        kept = ~covers(shape, to_body(world.pose, edges), margin_m)
        kept &= ~(self._edge_is_road & are_near(edges, roads_odom, _ROAD_EXPECTED_M))
        return edges[kept & ~are_near(edges, self._strip, shape.radius_m + margin_m + _STRIP_ROOM_M)]

    def _note_dead_end(self, now_ns: int, line_odom: Floats) -> None:
        """A driveway looks like a road. If the footway leads over it to pavement in sight, the map is believed."""
        since_ns, last_ns = self._dead_end_ns
        self._dead_end_ns = (since_ns if abs(now_ns - last_ns) < _LATE_NS else now_ns, now_ns)
        if self._ground is None or len(self._strip) or now_ns - self._dead_end_ns[0] < _STRIP_PATIENCE_NS:
            return
        ahead = Polyline(Polyline(line_odom).cut(0.0, _STRIP_REACH_M)).resampled(CELL_M)
        barred = np.flatnonzero(self._ground.at(ahead) > Surface.PAVEMENT)
        if len(barred) and _has_far_bank(self._ground, ahead[barred[-1] + 1 :]):
            onward = Polyline(line_odom).cut(0.0, barred[-1] * CELL_M + 3 * self._robot.shape.radius_m)
            self._strip = Polyline(onward).resampled(CELL_M)
        elif not self._record.is_set_aside and are_near(self._edges, ahead, self._robot.shape.radius_m).any():
            self._record.stand(self._ground)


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
