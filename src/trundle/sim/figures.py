"""Animated figures: the joints of a person, in 3D, for each action. Every figure has its own build and habits."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from trundle.arrays import Floats

_SIDES = np.array([1.0, -1.0])


@dataclass
class _Angles:
    """In degrees, as (frames, left and right) or anything that broadcasts to that."""

    hip: Floats
    """Forwards."""
    knee: Floats
    leg_out: Floats
    arm: Floats
    """Forwards."""
    arm_out: Floats
    elbow: Floats
    """Forwards."""
    elbow_up: Floats = field(default_factory=lambda: np.zeros(2))
    """In the plane of the body, as in a wave."""
    lean: Floats = field(default_factory=lambda: np.zeros(1))
    tumble: Rotation = field(default_factory=Rotation.identity)


def animate(action: str, seed: int, times_s: Floats) -> Floats:
    """(frames, 13, 3) in metres: x forward, y left, z up, the hips above the origin and the lowest joint near 0."""
    rng, t = np.random.default_rng([seed, 5]), times_s[:, None]
    build = rng.uniform(1.45, 1.95) * np.exp(rng.normal(0, 0.06, 7)) * [0.29, 0.11, 0.058, 0.17, 0.145, 0.24, 0.235]
    angles = _MOTIONS[action](rng, t + rng.uniform(0, 100))
    return _joints(angles, build, len(times_s))


def _drift(rng: np.random.Generator, t: Floats, degrees: float) -> Floats:
    return degrees * rng.random(2) * np.sin(t * rng.uniform(0.4, 2.5, 2) + rng.uniform(0, 7, 2))


def _standing(rng: np.random.Generator, t: Floats) -> _Angles:
    """Arms hang, are folded, hold a phone, rest on the hips, point or gesture."""
    habits = np.array([[0, 8, 10], [0, 8, 10], [0, 8, 10], [15, 0, 100], [25, 15, 140], [-25, 35, 80], [60, 15, 20]])
    arm, arm_out, elbow = (habits[rng.integers(len(habits), size=rng.integers(1, 3))] + rng.normal(0, 7, (2, 3))).T
    fidget = float(rng.choice([3.0, 8.0, 25.0]))
    return _Angles(
        rng.normal(2, 5, 2) + _drift(rng, t, 3),
        rng.uniform(0, 14, 2) + _drift(rng, t, 3),
        rng.uniform(-2, 10, 2),
        arm + _drift(rng, t, fidget / 2),
        arm_out + _drift(rng, t, fidget / 3),
        elbow + _drift(rng, t, fidget),
        lean=np.array([rng.normal(2, 4) + rng.uniform(10, 55) * (rng.random() < 0.1)]),
    )


def _bump(phase: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * (((phase - centre + 0.5) % 1 - 0.5) / width) ** 2)


def _walking(rng: np.random.Generator, t: Floats) -> _Angles:
    """A phase of 0 is the heel's strike."""
    phase, vigour, body = t * rng.uniform(0.6, 1.12) + [0.0, 0.5], rng.uniform(0.6, 1.25), _standing(rng, t)
    body.hip = rng.uniform(3, 10) + vigour * (19 * np.cos(math.tau * phase) + 9 * _bump(phase, 0.8, 0.1))
    body.knee = rng.uniform(2, 10) + vigour * (13 * _bump(phase, 0.14, 0.08) + 52 * _bump(phase, 0.72, 0.11))
    body.leg_out, body.lean = rng.uniform(-3, 4, 2), rng.normal(3, 4, 1)
    swings, swing = rng.random(2) < 0.8, -np.cos(math.tau * phase) * rng.uniform(3, 30) * vigour
    body.arm = np.where(swings, swing - 3, body.arm)
    body.elbow = np.where(swings, rng.uniform(8, 35) + 0.5 * swing, body.elbow)
    body.arm_out = np.where(swings, rng.uniform(3, 14), body.arm_out)
    return body


def _running(rng: np.random.Generator, t: Floats) -> _Angles:
    """From a shuffling jog, whose legs swing no more than a walker's, to a sprint."""
    phase, vigour = t * rng.uniform(1.15, 1.85) + [0.0, 0.5], rng.uniform(0.45, 1.3)
    swing = -np.cos(math.tau * (phase + 0.1)) * rng.uniform(12, 40) * vigour
    return _Angles(
        rng.uniform(10, 20) + 26 * vigour * np.cos(math.tau * (phase + 0.1)),
        rng.uniform(10, 20) + 25 * _bump(phase, 0.15, 0.09) + rng.uniform(60, 85) * vigour * _bump(phase, 0.68, 0.14),
        rng.uniform(-3, 4, 2),
        swing - rng.uniform(0, 20),
        rng.uniform(5, 22, 2),
        rng.uniform(35, 70) + rng.uniform(35, 50) * (rng.random() < 0.85) + 0.4 * swing,
        lean=rng.uniform(3, 20, 1),
    )


def _sitting(rng: np.random.Generator, t: Floats) -> _Angles:
    """On a bench, or on the ground with the knees up or the legs out."""
    body, (hip, knee) = _standing(rng, t), [(85, 88), (85, 88), (80, 60), (120, 110), (90, 12)][rng.integers(5)]
    body.hip, body.knee = hip + rng.normal(0, 7) + body.hip, knee + rng.normal(0, 12, 2)
    body.leg_out, body.lean = rng.uniform(0, 18, 2), rng.uniform(-15, 30, 1)
    body.arm, body.elbow = body.arm + 15, np.maximum(body.elbow, 35)
    return body


def _fallen(rng: np.random.Generator, t: Floats) -> _Angles:
    curl = rng.random() ** 2
    return _Angles(
        curl * rng.uniform(30, 90, 2) + _drift(rng, t, 8),
        curl * rng.uniform(30, 110, 2) + _drift(rng, t, 8),
        rng.uniform(0, 15, 2),
        rng.uniform(-10, 50, 2) + _drift(rng, t, 10),
        rng.uniform(0, 130, 2) * rng.random(2),
        rng.uniform(0, 110, 2) + _drift(rng, t, 10),
        tumble=Rotation.from_euler("zy", [rng.uniform(0, 360), rng.uniform(72, 98)], degrees=True),
    )


def _waving(rng: np.random.Generator, t: Floats) -> _Angles:
    """From the elbow, or with the whole arm in wide sweeps; with one arm or both."""
    body = [_standing, _walking, _sitting][rng.choice(3, p=[0.86, 0.08, 0.06])](rng, t)
    waves = np.array([[True, False], [False, True], [True, True]][rng.integers(3)])
    if rng.random() < 0.5:
        beat = np.sin(math.tau * t * rng.uniform(1.0, 3.0) + [0.0, math.pi * rng.integers(2)])
        raised = rng.uniform(35, 160)
        out, up = raised + rng.uniform(0, 12) * beat, rng.uniform(150, 185) - raised + rng.uniform(12, 40) * beat
    else:
        low, high = rng.uniform(25, 120), rng.uniform(140, 180)
        share = 0.5 + 0.5 * np.sin(math.tau * t * rng.uniform(0.45, 1.5) + np.zeros(2))
        out, up = low + (high - low) * share, rng.uniform(0, 30) + rng.uniform(0, 50) * share
    body.arm_out, body.elbow_up = np.where(waves, out, body.arm_out), np.where(waves, up, 0.0)
    body.arm, body.elbow = (np.where(waves, rng.uniform(0, 25), each) for each in (body.arm, body.elbow * 1.0))
    body.lean = np.minimum(body.lean, 15)
    return body


_MOTIONS = {
    "standing": _standing,
    "walking": _walking,
    "running": _running,
    "sitting": _sitting,
    "fallen": _fallen,
    "waving": _waving,
}
ACTIONS = tuple(_MOTIONS)


def _joints(angles: _Angles, build_m: Floats, frames: int) -> Floats:
    torso, shoulder, hip, upper_arm, forearm, thigh, shin = build_m

    def limb(forwards: Floats, outwards: Floats) -> Floats:
        """(frames, 2, 3), from hanging straight down."""
        ahead, aside = (np.radians(np.broadcast_to(each, (frames, 2))) for each in (forwards, outwards))
        return np.stack([np.sin(ahead), _SIDES * np.cos(ahead) * np.sin(aside), -np.cos(ahead) * np.cos(aside)], axis=2)

    across, lean = np.outer(_SIDES, [0.0, 1.0, 0.0]), math.radians(angles.lean[0])
    spine = np.array([math.sin(lean), 0.0, math.cos(lean)])
    hips, shoulders = (
        np.broadcast_to(each, (frames, 2, 3)) for each in (hip * across, torso * spine + shoulder * across)
    )
    elbows = shoulders + upper_arm * limb(angles.arm, angles.arm_out)
    folded = np.clip(angles.elbow / 100, 0, 1)  # A bent arm comes in towards the body.
    wrists = elbows + forearm * limb(angles.arm + angles.elbow, angles.arm_out * (1 - folded) + angles.elbow_up)
    knees = hips + thigh * limb(angles.hip, angles.leg_out)
    knees[..., 1] += _SIDES * thigh * np.radians(angles.leg_out) * np.abs(np.sin(np.radians(angles.hip)))
    ankles = knees + shin * limb(angles.hip - np.maximum(angles.knee, 0), angles.leg_out)
    head = np.broadcast_to(1.36 * torso * spine + [0.16 * torso, 0.0, 0.0], (frames, 1, 3))
    joints = (
        np.concatenate([head, shoulders, elbows, wrists, hips, knees, ankles], axis=1) @ angles.tumble.as_matrix().T
    )
    joints[..., 2] += 0.08 - joints[..., 2].min(axis=1, keepdims=True)
    return joints
