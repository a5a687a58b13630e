"""Tracks that come from elsewhere than the LiDAR, such as a radar or a roadside unit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from trundle.errors import InputError
from trundle.geometry.plane import Pose2
from trundle.perception.track import OUTSIDE_IDS, Track
from trundle.plugins import load_plugin
from trundle.robot.chassis import Robot

_IDS_A_SOURCE = 2**24
_KINDS = ("person", "bicycle", "car")


class TrackSource(Protocol):
    def tracks(self, t: float, pose: Pose2) -> Iterable[Track]:
        """At the end of a scan, in the odom frame, in which the robot has that pose."""


class OutsideTracks:
    def __init__(self, names: Sequence[str], robot: Robot) -> None:
        self._sources: dict[str, TrackSource] = {name: load_plugin(name, TrackSource, robot) for name in names}

    def at(self, t: float, pose: Pose2) -> list[Track]:
        """Each source gets ids of its own."""
        found = []
        for index, (name, source) in enumerate(self._sources.items()):
            for track in source.tracks(t, pose):
                x, y, vx, vy = map(float, (track.x, track.y, track.vx, track.vy))
                if track.kind not in _KINDS or not math.isfinite(x + y + vx + vy):
                    raise InputError(f"'{name}' gave {track}. Give finite numbers, and a kind of {', '.join(_KINDS)}.")
                own_id = OUTSIDE_IDS + index * _IDS_A_SOURCE + int(track.id) % _IDS_A_SOURCE
                found.append(replace(track, id=own_id, x=x, y=y, vx=vx, vy=vy))
        return found
