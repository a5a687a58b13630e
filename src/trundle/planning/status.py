"""What the pilot tells of itself, for reports and operators."""

from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats
from trundle.planning.mission import Phase
from trundle.planning.modes import Switch


@dataclass(frozen=True, eq=False)
class Status:
    phase: Phase = Phase.IDLE
    failure: str = ""
    """A name, a colon and an explanation."""
    trouble: str = ""
    """The name of what the robot needs help with, while it keeps trying."""
    caution: str = ""
    switch: Switch | None = None
    """The latest change of planner."""
    remaining_m: float = 0.0
    """Along the route to the next stop, and in a straight line through any later ones."""
    eta_s: float = 0.0
    route_map: Floats = field(default_factory=lambda: np.empty((0, 2)))
    fallen_map: Floats = field(default_factory=lambda: np.empty((0, 2)))
