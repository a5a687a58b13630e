"""What comes of one scan."""

from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats, no_points
from trundle.localization.estimate import Estimate
from trundle.mission.status import Status
from trundle.perception.camera_loop import Segmented
from trundle.perception.prediction import Forecast
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import Track
from trundle.planning.modes import Switch
from trundle.robot.command import Command, SpeedLimit


@dataclass(frozen=True, eq=False)
class Cycle:
    estimate: Estimate
    surroundings: Surroundings
    command: Command
    """After the guard."""
    status: Status
    timing_ms: dict[str, float]
    switch: Switch | None = None
    """The latest change of planner."""
    limits: tuple[SpeedLimit, ...] = ()
    """All that are below the top speed, the lowest first."""
    segmented: Segmented | None = None
    """A picture whose mask came in this cycle."""
    path: Floats = field(default_factory=no_points)
    """What the controller follows, in the odom frame."""
    forecast: Forecast | None = None

    @property
    def speed(self) -> float:
        return self.command.speed

    @property
    def yaw_rate(self) -> float:
        return self.command.yaw_rate

    @property
    def phase(self) -> str:
        return self.status.phase.value

    @property
    def intent(self) -> str:
        """For lamps and a speaker."""
        return self.status.intent.value

    @property
    def reason(self) -> str:
        """Why the robot is slow or stands."""
        return self.command.reason

    @property
    def obstacles(self) -> Floats:
        """(N, 2) obstacles and drops, in the odom frame."""
        return np.empty((0, 2)) if self.surroundings.obstacles is None else self.surroundings.obstacles

    @property
    def tracks(self) -> tuple[Track, ...]:
        return self.surroundings.tracks
