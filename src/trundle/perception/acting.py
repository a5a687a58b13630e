"""What the planner is told of people's actions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Acting:
    """In the odom frame."""

    action: str
    probability: float
    x: float
    y: float
    track: int | None = None
    """The id of the LiDAR's mover. Someone who has never moved has none."""
    faces_robot: bool = False
