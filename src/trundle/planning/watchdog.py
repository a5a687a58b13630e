"""The guard as the robot runs it: on its own clock, braking as soon as any input goes quiet."""

from trundle.perception.surroundings import Surroundings
from trundle.planning.guard import Guard
from trundle.planning.robot import Command, Robot
from trundle.sensors.odometer import Odometer

STALE_NS = 240_000_000
TICK_S = 0.025
_PUSHING_MPS, _PUSHING_RADPS, _ANSWER_S, _STUCK_RETRY_NS = 0.1, 0.3, 0.3, 3 * 10**9
_STILL_MPS, _STILL_RADPS = 0.005, 0.01
_OPERATOR_NS = 10**9


class Watchdog:
    def __init__(self, robot: Robot, odometer: Odometer) -> None:
        self._guard = Guard(robot)
        self._odometer = odometer
        self._surroundings = Surroundings(0, None)
        self._wanted, self._wanted_ns = Command(), 0
        self._pushed_since_ns: int | None = None
        self._answer_ns = round((robot.delay + _ANSWER_S) * 1e9)
        self._operated_ns: int | None = None
        self.emergency_stop = False
        """While set, nothing moves the robot."""

    def see(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings

    def operate(self, command: Command, now_ns: int) -> Command:
        """What to send in answer to an operator, who needs no pose in the map but is guarded like the planner."""
        self._operated_ns = now_ns
        return self.want(command, now_ns, now_ns)

    def is_operated(self, now_ns: int) -> bool:
        """Planned commands are to be ignored while this holds."""
        return self._operated_ns is not None and abs(now_ns - self._operated_ns) < _OPERATOR_NS

    def want(self, command: Command, stamp_ns: int, now_ns: int) -> Command:
        """What to send in answer to a command that was planned from the scan at `stamp_ns`."""
        self._wanted, self._wanted_ns = command, stamp_ns
        pose, seen = self._odometer.pose(now_ns), self._surroundings
        if (stop := self.tick(now_ns)) is not None or pose is None:
            return stop or Command()
        checked = self._guard.check(
            now_ns * 1e-9, command, pose, self._odometer.velocity(), seen.obstacles, sight_m=seen.sight_m
        )
        return self._unless_odometry_is_stuck(checked, now_ns)

    def _unless_odometry_is_stuck(self, command: Command, now_ns: int) -> Command:
        """With dead encoders the robot would drive on while it seems to stand. It tries again now and then."""
        speed_mps, yaw_rate_radps = map(abs, self._odometer.velocity())
        # A gyro may keep the heading alive while the encoders are dead.
        if speed_mps > _STILL_MPS or (yaw_rate_radps > _STILL_RADPS and abs(command.speed) <= _PUSHING_MPS):
            self._pushed_since_ns = None
        elif self._pushed_since_ns is None or not 0 <= now_ns - self._pushed_since_ns < _STUCK_RETRY_NS:
            pushing = abs(command.speed) > _PUSHING_MPS or abs(command.yaw_rate) > _PUSHING_RADPS
            self._pushed_since_ns = now_ns if pushing else None
        elif now_ns - self._pushed_since_ns > self._answer_ns:
            self._guard.note_stop(now_ns * 1e-9)
            return Command(planner=command.planner, reason="odometry shows no motion")
        return command

    def hold(self, now_ns: int) -> str:
        """What keeps the robot standing whatever is planned."""
        motion = self._odometer.motion(now_ns)
        return (
            "emergency stop" if self.emergency_stop else "odometry was reset" * bool(motion and motion.was_just_reset)
        )

    def tick(self, now_ns: int) -> Command | None:
        """A stop if an input is stale. Hosts call this every TICK_S."""
        if self.emergency_stop:
            reason = "emergency stop"
        elif (motion := self._odometer.motion(now_ns)) is None:
            reason = "no odometry"
        elif motion.was_just_reset:
            reason = "odometry was reset"
        elif abs(now_ns - self._surroundings.stamp_ns) > STALE_NS:
            reason = "no scan"
        elif abs(now_ns - self._wanted_ns) > STALE_NS:
            reason = "no command"
        else:
            return None
        self._guard.note_stop(now_ns * 1e-9)
        return Command(planner=self._wanted.planner, reason=reason)
