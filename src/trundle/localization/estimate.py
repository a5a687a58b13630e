"""What localization reports."""

import math
from dataclasses import dataclass
from enum import Enum

from trundle.arrays import Floats, Transform
from trundle.localization.ekf import SIGMAS_FOR_99


class State(str, Enum):
    TRACKING = "tracking"
    DEGRADED = "degraded"
    LOST = "lost"


@dataclass(frozen=True)
class Metrics:
    """The evidence behind a state. docs/runs.md explains each."""

    points: int = 0
    inliers: int = 0
    residual_m: float = 0.0
    upright_fit: float = 0.0
    worst_fit: float = 0.0
    see_through: float = 0.0
    breadth: float = 0.0
    support: float = 0.0
    weak_direction_deg: float = 0.0
    odometry_gap_m: float = 0.0
    iterations: int = 0
    converged: bool = False
    trust: float = 0.0


@dataclass(frozen=True, eq=False)
class Estimate:
    stamp_ns: int
    state: State
    T_map_base: Transform | None
    """None while lost."""
    T_odom_base: Transform
    """The same moment in the smooth frame that the robot plans in."""
    error_bound_m: float
    """Horizontal, to hold 99 % of the time; infinite while lost."""
    has_wheels: bool = True
    """False if the smooth frame is only our own guess, which the robot must not drive on."""
    covariance: Floats | None = None
    """6 x 6: rotation, then position, in the map's axes."""
    reason: str = ""
    """Why the state is not `tracking`."""
    metrics: Metrics = Metrics()

    @property
    def sideways_bound_m(self) -> float:
        """The bound across the robot's heading. In a long passage it stays small while the full bound grows."""
        if self.T_map_base is None or self.covariance is None:
            return self.error_bound_m
        left = self.T_map_base[:2, 1]
        return min(SIGMAS_FOR_99 * math.sqrt(left @ self.covariance[3:5, 3:5] @ left), self.error_bound_m)
