"""What the robot is about to do, for its lamps and speaker."""

import math

from trundle.geometry.plane import Polyline, Pose2, to_body
from trundle.mission.status import Intent, Phase, Status
from trundle.planning.plan import Plan
from trundle.robot import reasons

_SIGNALS_WITHIN_M, _LEAST_M = 3.0, 0.7  # About two seconds ahead; a shorter path has no direction to speak of.
_TURN_RAD = math.radians(30)  # More than stepping round someone.


def intent_of(status: Status, plan: Plan, pose: Pose2) -> Intent:
    """Of several, the one that matters most to people nearby."""
    if status.phase is Phase.CROSSING:
        return Intent.CROSSING
    if status.trouble:
        return Intent.NEEDING_HELP
    if reasons.ASKING_TO_PASS in (plan.limits[0].reason, status.caution):
        return Intent.ASKING_TO_PASS
    if status.phase is Phase.WAITING:
        return Intent.WAITING_TO_CROSS
    turn_rad = 0.0
    if plan.velocity is not None:
        if plan.velocity[0] < 0.0:
            return Intent.REVERSING
        turn_rad = math.copysign(math.pi, plan.velocity[1]) * (not plan.velocity[0])
    elif plan.path and plan.limits[0].speed_mps:
        if plan.path.backwards:
            return Intent.REVERSING
        if (line := Polyline(plan.path.points)).length_m > _LEAST_M:
            x, y = to_body(pose, line.at(min(_SIGNALS_WITHIN_M, line.length_m)))
            turn_rad = math.atan2(y, x)
    if abs(turn_rad) > _TURN_RAD:
        return Intent.TURNING_LEFT if turn_rad > 0 else Intent.TURNING_RIGHT
    return Intent.NONE
