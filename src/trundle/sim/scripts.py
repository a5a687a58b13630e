"""Things that follow a script, as a scenario gives them."""

from typing import Literal

from pydantic import Field

from trundle.files.documents import Document
from trundle.geometry.plane import compose
from trundle.sim.props import Length, Obstacle, Placed

USUAL_SIZES_M = {
    "person": (0.5, 0.5, 1.75),
    "child": (0.3, 0.3, 0.8),
    "dog": (0.6, 0.22, 0.35),
    "bicycle": (1.8, 0.5, 1.75),
    "car": (4.4, 1.8, 1.5),
    "door": (0.9, 0.05, 2.0),
    "box": (0.4, 0.3, 0.25),
    "plant": (0.7, 0.7, 1.1),
}
REACTION_S = 0.5
"""A sweep to notice the trigger, one to scan, and three more to tell that a thing moves."""
_DRIVEWAY_M, _TO_LANE_M, _ALONG_LANE_M, _LANE_MPS = 5.0, 8.0, 20.0, 5.0


class Trigger(Document):
    """All that is given must hold, but of the three kinds of nearness one is enough.

    Nearness is from the robot's footprint to the ground that the step will sweep.
    """

    after_s: float = Field(0.0, ge=0, description="A pause since the step before.")
    at_s: float = Field(0.0, ge=0, description="Since switch-on.")
    robot_drove_m: float = Field(0.0, ge=0)
    robot_stood_s: float = Field(0.0, ge=0)
    robot_within_m: float | None = Field(None, gt=0)
    robot_within_s: float | None = Field(None, gt=0, description="At the speed that it has.")
    robot_spare_m: float | None = Field(
        None, ge=0, description="It could just stop this far short, with its delay and its real braking."
    )
    reaction_s: float = Field(REACTION_S, ge=0, le=5, description="What that allows it beyond the base's delay.")


class Step(Document):
    """Waits for its trigger, and then does one thing, or nothing."""

    when: Trigger = Trigger()
    to: tuple[float, float] | None = None
    to_robot: tuple[float, float] | None = Field(None, description="A place in the robot's frame as it then is.")
    swing_deg: float | None = Field(None, ge=-360, le=360, description="A door turns about its hinge.")
    speed_mps: float = Field(1.4, gt=0, le=15, description="Of the move, or of the door's edge.")
    set_down_m: tuple[Length, Length, Length] | None = Field(None, description="Leaves a box of this size in front.")
    do: Literal["lie", "stand", "appear", "leave"] | None = None

    def model_post_init(self, _: object) -> None:
        if sum(each is not None for each in (self.to, self.to_robot, self.swing_deg, self.set_down_m, self.do)) > 1:
            raise ValueError("a step takes one of to, to_robot, swing_deg, set_down_m and do; make several steps")


class Thing(Placed):
    """It takes no notice of the robot but for its triggers. A door is `at` its hinge."""

    kind: Literal["person", "child", "dog", "bicycle", "car", "door", "box", "plant"]
    size_m: tuple[Length, Length, Length] | None = Field(None, description="Length, width and height, upright.")
    bottom_m: float = Field(0.0, ge=0, le=10, description="Of its underside, above the ground.")
    lying: bool = False
    sway_m: float = Field(0.15, ge=0, le=1, description="How far the top of a plant moves in the wind.")
    stops_for_robot: bool = Field(False, description="It does not walk into a robot that stands.")
    script: tuple[Step, ...] = Field((), max_length=200, description="If it begins with `appear`, it is absent.")


class Driveway(Placed):
    """A car waits with its nose `at` the mouth, and then drives out along the yaw and turns right."""

    when: Trigger = Trigger(robot_within_m=4.0, robot_spare_m=0.3)
    speed_mps: float = Field(1.5, gt=0, le=8)
    width_m: float = Field(3.0, ge=2, le=10)
    wall_height_m: float = Field(0.0, ge=0, le=10, description="Of a wall on each side, which hides the car.")

    def car(self) -> Thing:
        start, lane, away = (
            compose(self.pose, (x, y, 0.0))[:2]
            for x, y in ((-USUAL_SIZES_M["car"][0] / 2, 0.0), (_TO_LANE_M, 0.0), (_TO_LANE_M, -_ALONG_LANE_M))
        )
        out = Step(when=self.when, to=lane, speed_mps=self.speed_mps)
        script = out, Step(to=away, speed_mps=_LANE_MPS), Step(do="leave")
        return Thing(kind="car", at=start, yaw_deg=self.yaw_deg, script=script)

    def walls(self) -> list[Obstacle]:
        return [
            Obstacle(
                at=compose(self.pose, (-_DRIVEWAY_M / 2, side * (self.width_m / 2 + 0.1), 0.0))[:2],
                size_m=(_DRIVEWAY_M, 0.2, self.wall_height_m),
                yaw_deg=self.yaw_deg,
            )
            for side in (1, -1)
            if self.wall_height_m
        ]
