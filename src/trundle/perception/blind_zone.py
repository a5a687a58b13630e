"""What may have got into the blind zone: a low track that went under the beams, or a thing that was put down."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_body, to_world
from trundle.perception.returns import sector_of
from trundle.perception.track import CONFIRMED, LOW_M, Track

_GOES_ON_S, _STRAYS_MPS, _MOST_STRAY_M = 1.5, 0.3, 3.0
_LEAST_RADIUS_M, _AT_THE_RIM_M = 0.35, 0.4  # What was last seen of it was only its tail.
_LINGERING_MPS, _LINGERS_S, _ARM_M = 0.45, 0.25, 0.8  # A filter shows a short pause as little more than a slowing.
_FOOT_M = 0.5  # What first shows so near to someone is their foot.
_LASTS_IN_VIEW_S = 1.0


@dataclass(frozen=True)
class _Vanished:
    track: Track
    """As it was last seen."""
    since_s: float
    outside_s: float = 0.0

    def discs(self, t: float) -> list[tuple[float, float, float]]:
        """It may have stopped anywhere along its way."""
        track, elapsed_s = self.track, t - self.since_s
        radius_m = max(track.length_m / 2, _LEAST_RADIUS_M) + min(_STRAYS_MPS * elapsed_s, _MOST_STRAY_M)
        times_s = np.linspace(0.0, min(elapsed_s + _GOES_ON_S / 2, _GOES_ON_S), 5).tolist()
        return [(track.x + track.vx * s, track.y + track.vy * s, radius_m) for s in times_s]


class BlindZoneWatch:
    def __init__(self) -> None:
        self._vanished: list[_Vanished] = []
        self._low: dict[int, Track] = {}
        self._still: dict[int, tuple[float, float, float]] = {}
        """For each person: how long they have stood, and where."""

    def forget(self) -> None:
        self._vanished = []

    def move(self, old_frame: Pose2) -> None:
        def moved(track: Track) -> Track:
            x, y = to_world(old_frame, np.array([track.x, track.y])).tolist()
            vx, vy = to_world((0.0, 0.0, old_frame[2]), np.array([track.vx, track.vy])).tolist()
            return replace(track, x=x, y=y, vx=vx, vy=vy)

        self._vanished, self._low = [replace(each, track=moved(each.track)) for each in self._vanished], {}

    def doubts(self, t: float, elapsed_s: float, pose: Pose2, blind_m: Floats, tracks: tuple[Track, ...]) -> Floats:
        """(M, 3) discs in which a low track may be, until one comes out or the robot has left them behind."""

        def depth_m(x: float, y: float) -> float:
            place = to_body(pose, np.array([[x, y]]))
            return float(blind_m[sector_of(place)[0]] - np.hypot(*place[0]))

        tall = [(each.x, each.y) for each in tracks if each.height_m >= LOW_M]
        low = {
            each.id: each
            for each in tracks
            if 0.0 < each.height_m < LOW_M and not each.hidden_s and (each.existence >= CONFIRMED or each.speed_mps)
            if each.id in self._low or all(math.dist((each.x, each.y), xy) > _FOOT_M for xy in tall)
        }
        known = {each.id for each in self._low.values() if each.existence >= CONFIRMED}
        for track in (each for each in low.values() if each.existence >= CONFIRMED and each.id not in known):
            leaves = (track.x - pose[0]) * track.vx + (track.y - pose[1]) * track.vy > 0.0
            if (
                self._vanished
                and leaves
                and depth_m(track.x, track.y) > -_AT_THE_RIM_M - track.speed_mps * _GOES_ON_S / 3
            ):
                self._vanished.remove(
                    min(self._vanished, key=lambda each: math.dist((each.track.x, each.track.y), (track.x, track.y)))
                )
        for track in (each for each in self._low.values() if each.id not in low):
            if depth_m(track.x, track.y) > 0.0:
                self._vanished.append(_Vanished(track, t))
        for key, before in self._low.items():  # As its head goes under the beams, what is left of it seems to slow.
            if key in low and before.speed_mps * (1.0 - elapsed_s / _GOES_ON_S) > low[key].speed_mps:
                share = 1.0 - elapsed_s / _GOES_ON_S
                low[key] = replace(low[key], vx=share * before.vx, vy=share * before.vy)
        self._low, kept = low, []
        for each in self._vanished:
            inside = any(depth_m(x, y) > -radius_m for x, y, radius_m in each.discs(t))
            if inside or each.outside_s < _LASTS_IN_VIEW_S:
                kept.append(replace(each, outside_s=0.0 if inside else each.outside_s + elapsed_s))
        self._vanished = kept
        return np.array([disc for each in kept for disc in each.discs(t)]).reshape(-1, 3)

    def reached(self, elapsed_s: float, confirmed: tuple[Track, ...], tentative: tuple[Track, ...]) -> Floats:
        """(M, 3) discs that someone who lingered could reach. `elapsed_s` is how long the robot stood in this cycle.

        What has never moved may be a bin, so its time counts only once it does.
        """
        still, discs = {}, []
        for track in (each for each in (*confirmed, *tentative) if each.height_m >= LOW_M and each.kind == "person"):
            stood_s, x, y = self._still.get(track.id, (0.0, track.x, track.y))
            if track.speed_mps < _LINGERING_MPS and not track.hidden_s:
                stood_s, x, y = stood_s + elapsed_s, track.x, track.y
            if stood_s > _LINGERS_S and track.existence >= CONFIRMED:
                discs.append((x, y, track.length_m / 2 + _ARM_M))
            else:
                still[track.id] = stood_s, x, y
        self._still = still
        return np.array(discs).reshape(-1, 3)
