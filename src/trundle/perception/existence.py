"""The log odds that a cluster is a real thing that moves.

They rise when it stands where there was room a moment ago, or when there is room where it stood. Without that, plants
and the shifting edges of occlusions would be taken for people.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Bools, Floats
from trundle.perception.clusters import ACROSS_M, ARRIVED, COLUMNS, HEIGHT_M, LENGTH_M, RANGE_M, STOOD, UPRIGHT_M
from trundle.perception.track import MOVING_MPS

Filters: TypeAlias = NDArray[np.void]
CONFIRMED, SUSPECT, SEEN_EMPTY = 0.0, -0.7, -2.0
"""Even odds; enough to stop for close by; and the change when its place is seen to be empty."""
BODY_M, BODY_HEIGHT_M, BODIES_WITHIN_M = (0.2, 1.2), (0.55, 2.2), 10.0
CAR_MPS = 7.5
_BORN, _SURE = -2.2, 4.0
_SHOWN, _FADING = 1.3, 0.25  # In one scan.
_RESTS_AFTER_S = 5.0  # A passing car's track can jump to a parked one, which would then count as traffic for ever.
_LEAST_SHARE, _MOST_SHARE = 0.25, 0.7  # Of its columns, to show that it moves; and that it has not.
_FEWEST, _PLENTY = 3, 8  # Columns.
_HOP_M = 0.7  # The room that is asked about a place, at both ends.
_UPRIGHT_M = 0.2  # Two rings, over one another.
_SILHOUETTE_M = 0.15
"""Anyone is wider across the line of sight. A wall that is seen edge-on falls into thinner pieces, which slide."""
_WALKING_MPS, _HEIGHTS_A_SECOND = 0.6, 15.0  # No animal runs faster than that.
_SPLITS_WITHIN_M = 0.8
_DRIVING_MPS, _STEADY_SCANS = 4.0, 4
_CAR_FRONT_M = 0.9, 0.45  # The least that is seen of its width and its height.
_HASTY_WITHIN_M, _SETS_OFF_MPS = 4.0, 0.45


def first_odds(found: Floats, confirmed_xy: Floats) -> Floats:
    """What comes out from behind someone is most likely someone else, and there is no time to confirm it."""
    gaps_m = np.linalg.norm(found[:, None, :2] - confirmed_xy, axis=2).min(axis=1, initial=np.inf)
    splits = (gaps_m < _SPLITS_WITHIN_M) & (found[:, LENGTH_M] < _SPLITS_WITHIN_M)
    # Nor is there when something big and upright is suddenly where there was room.
    splits |= (
        (found[:, ARRIVED] > np.maximum(2 * _PLENTY, _MOST_SHARE * found[:, COLUMNS]))
        & (found[:, UPRIGHT_M] > _UPRIGHT_M)
        & (found[:, RANGE_M] < BODIES_WITHIN_M / 2)
    )
    return np.where(splits, CONFIRMED - 0.01, _BORN + _SHOWN * _is_much(found[:, ARRIVED], found[:, COLUMNS]) / 2)


def weigh(
    filters: Filters, found: Floats, alike: Bools, old_places: Floats, t: float, since_s: float, own_mps: float
) -> None:
    """Updates the odds of filters that have just been corrected by their clusters, which are `alike` in size or not.

    `old_places` has how many columns each had `since_s` ago, and at how many of those there is now room, or something.
    `own_mps` is the robot's speed.
    """
    speeds_mps, (had, left, stayed) = np.hypot(*filters["state"][:, 1].T), old_places.T
    stood = found[:, STOOD] > _MOST_SHARE * found[:, COLUMNS]
    # What has gone farther than its length, from a place or to one that was taken all along, is two things.
    hopped = (stood | (stayed > _MOST_SHARE * had)) & (speeds_mps * since_s > found[:, LENGTH_M] + _HOP_M)
    shown = (_is_much(left, had) | _is_much(found[:, ARRIVED], found[:, COLUMNS])) & alike & ~hopped
    shown &= speeds_mps > np.maximum(0.7 * np.sqrt(filters["covariance"][:, 1, 1]), MOVING_MPS)
    drives = speeds_mps > max(_DRIVING_MPS, 3 * own_mps)  # A ring on a bank moves too, but only as the robot does.
    could_move = _could_move(found, speeds_mps, drives)
    shown &= could_move
    # Against the sky no ray shows room. But only a vehicle keeps up such a pace, through places where nothing was.
    steady = (filters["sightings"] > _STEADY_SCANS) & drives & could_move & alike
    steady &= (found[:, STOOD] + stayed == 0) & (found[:, RANGE_M] > BODIES_WITHIN_M)
    shown |= steady
    filters["moved_s"][shown] = t
    # One ring over a bank or a hedge looks the same, so what shows no upright face has to go on for longer.
    weights = np.where((found[:, UPRIGHT_M] > _UPRIGHT_M) | (found[:, RANGE_M] < BODIES_WITHIN_M / 2), 1.0, 0.5)
    weights *= np.clip(np.maximum(left, found[:, ARRIVED]) / _PLENTY, 0.5, 1.0)
    weights = np.maximum(weights, steady * 0.7)
    pauses = (filters["odds"] >= _SURE / 2) & (speeds_mps < _WALKING_MPS)
    odds = filters["odds"] - _FADING * (~shown & ~pauses)
    odds[pauses & (t - filters["moved_s"] > _RESTS_AFTER_S)] = _BORN
    # Where others occlude it, nothing shows for a second or more, and its silhouette and pace must do.
    walks = is_a_body(filters) & (filters["sightings"] > 2) & (speeds_mps > _WALKING_MPS)
    walks &= ~stood & (found[:, UPRIGHT_M] > _UPRIGHT_M / 2)
    # Close by, there is no time to wait until much of what has set off is where there was room.
    starts = (found[:, RANGE_M] < _HASTY_WITHIN_M) & (left + found[:, ARRIVED] >= 1) & (speeds_mps > _SETS_OFF_MPS)
    walks |= starts & alike & ~hopped & (filters["length_m"] < BODY_M[1]) & could_move
    filters["odds"] = np.clip(odds + _SHOWN * (weights * shown - hopped), np.where(walks, SUSPECT, _BORN), _SURE)


def is_a_body(filters: Filters) -> Bools:
    return (filters["length_m"] > BODY_M[0]) & (filters["length_m"] < BODY_M[1]) & (filters["across_m"] > _SILHOUETTE_M)


def _is_much(count: Floats, total: Floats) -> Bools:
    return (count >= np.minimum(_FEWEST, np.maximum(total, 2))) & (count >= _LEAST_SHARE * total)


def _could_move(found: Floats, speeds_mps: Floats, drives: Bools) -> Bools:
    height_m, range_m = found[:, HEIGHT_M], found[:, RANGE_M]
    # Far off, the ground's own height is too vague to tell a low thing by. What is high and short is foliage.
    could = height_m > np.clip(0.08 * (range_m - 12.0), 0.0, 0.8)
    could &= (height_m < BODY_HEIGHT_M[1]) | (found[:, LENGTH_M] > 1.5)
    # Close by, a single ring high up lies on a bonnet or a table, and slides over it as the robot moves.
    could &= (found[:, UPRIGHT_M] > _UPRIGHT_M / 4) | (height_m < BODY_HEIGHT_M[0]) | (range_m > BODIES_WITHIN_M)
    could &= found[:, ACROSS_M] > np.where(speeds_mps > CAR_MPS, 3.0, 0.5) * _SILHOUETTE_M
    could &= speeds_mps < _HEIGHTS_A_SECOND * height_m
    # Of a distant car, one ring shows no more than the bonnet.
    is_far_car = drives & (range_m > 2 * BODIES_WITHIN_M) & (found[:, ACROSS_M] > _CAR_FRONT_M[0])
    return could | (is_far_car & (height_m > _CAR_FRONT_M[1]) & (height_m < BODY_HEIGHT_M[1]))
