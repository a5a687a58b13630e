"""What the guard did, which flows back to the mission and behavior."""

from dataclasses import dataclass, field

from trundle.robot.command import Command


@dataclass(frozen=True)
class SafetyState:
    stamp_ns: int
    """That of the command which it answers, or else the present."""
    command: Command = field(default_factory=Command)
    """What went to the base."""
    intervention: str = ""
    """Why that is not what was wanted, if it is not."""
    holds: bool = False
    """Whether the robot is kept standing by something that no plan can change."""
    operated: bool = False
    """Whether the command was an operator's."""
