"""What the sensors' coverage means for the robot, in words."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.bags.finding import Finding
from trundle.perception.coverage import Coverage
from trundle.perception.ground_layer import CELL_M
from trundle.perception.returns import SECTORS
from trundle.robot.footprint import Footprint, covers, shape_of
from trundle.settings import SPEED_CAP_MPS, RobotSettings

_SIDES = {"ahead": 0, "to the left": 90, "behind": 180, "to the right": -90}
_HALF_FAN_DEG = 20
_STEP_M = 0.01


def coverage_findings(coverage: Coverage, robot: RobotSettings) -> list[Finding]:
    beyond_m = np.maximum(coverage.blind_m - _outline_m(shape_of(robot)), 0.0)
    fan = np.arange(-_HALF_FAN_DEG, _HALF_FAN_DEG)
    sides_m = {side: np.median(beyond_m[(SECTORS // 2 + at + fan) % SECTORS]) for side, at in _SIDES.items()}
    blind = [side for side, depth_m in sides_m.items() if depth_m > CELL_M]
    depths = [f"{'all' if math.isinf(sides_m[side]) else f'{sides_m[side]:.1f} m'} {side}" for side in blind]
    if "ahead" in blind:
        need = (
            "needed at switch-on, and when something may be in the blind zone. Depth cameras that look down spare that"
        )
    elif blind:
        need = f"not needed to set off forwards, but may be before a first turn or move {' or '.join(blind)}"
    else:
        need = "never needed"
    return [
        Finding("blind zone", f"from the body, {', '.join(depths)}" if blind else "none"),
        Finding("confirm_clear", need),
        _top_speed(coverage, robot),
    ]


def _outline_m(body: Footprint) -> Floats:
    """By degree from straight behind: the body's farthest point."""
    bearings, radii_m = np.radians(np.arange(SECTORS) - 179.5), np.arange(0.0, body.radius_m + _STEP_M, _STEP_M)
    points = radii_m[:, None, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])
    return (covers(body, points.reshape(-1, 2), 0.0).reshape(-1, SECTORS) * radii_m[:, None]).max(axis=0)


def _top_speed(coverage: Coverage, robot: RobotSettings) -> Finding:
    speed_mps = min(coverage.top_speed_mps, SPEED_CAP_MPS)
    if speed_mps == SPEED_CAP_MPS:
        limit = f"the most that Trundle drives at. They show a drop or a thin bar {coverage.sight_m:.1f} m ahead"
    elif coverage.ground_sight_m <= coverage.bar_sight_m:
        limit = (
            f"since they show a drop only {coverage.ground_sight_m:.1f} m ahead. "
            "A LiDAR that is higher, or has more beams below the horizon, sees farther"
        )
    else:
        limit = (
            f"since they show a thin bar only {coverage.bar_sight_m:.1f} m ahead. "
            "A LiDAR whose beams are closer together near the horizon sees farther"
        )
    text = f"the sensors support {speed_mps:.1f} m/s ({3.6 * speed_mps:.0f} km/h), {limit}"
    if speed_mps < min(robot.max_speed_mps, SPEED_CAP_MPS):
        keeps = "keeps to that" if speed_mps else "will not move"
        return Finding(
            "top speed", f"{text}. The robot {keeps}, though max_speed_mps is {robot.max_speed_mps:g}", "mend"
        )
    return Finding("top speed", text)
