"""What makes a simulated run bad, whether or not it delivered."""

from typing import Any

_FAULTS = {
    "falls": "fall{}",
    "collisions": "contact{}",
    "wrong_poses": "wrong pose{}",
    "against_signal": "start{} against a signal",
    "left_walkable": "time{} off the walkable area",
    "hard_brakings": "driver{} made to brake hard",
    "unfollowable_commands": "command{} too fast or too tight for the chassis",
}


def faults_of(summary: dict[str, Any]) -> list[str]:
    return [f"{count} {text.format('s' * (count > 1))}" for key, text in _FAULTS.items() if (count := summary.get(key))]
