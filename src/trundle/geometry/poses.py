"""Rigid transforms. A twist or a pose error is six numbers: rotation first, then translation."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from trundle.arrays import Floats, Transform
from trundle.jit import kernel

T_BODY_OPTICAL: Transform = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""From a camera's optical axes (x right, y down, z forward) to a body's (x forward, y left, z up)."""


def from_xyz_rpy(
    x: float = 0.0, y: float = 0.0, z: float = 0.0, roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0
) -> Transform:
    """Angles are radians about the fixed x, y and z axes, as in URDF."""
    cr, sr, cp, sp, cy, sy = (f(angle) for angle in (roll, pitch, yaw) for f in (math.cos, math.sin))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [-sp, cp * sr, cp * cr, z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def level_at(position: Floats, yaw: float) -> Transform:
    """At a position of two or three coordinates, with no roll or pitch."""
    T = from_xyz_rpy(yaw=yaw)
    T[: len(position), 3] = position
    return T


def from_quaternion(xyz: Sequence[float] | Floats, xyzw: Sequence[float] | Floats) -> Transform:
    """Written out, since it runs for every odometry message in every node, and SciPy takes three times as long."""
    length = math.hypot(*xyzw)
    x, y, z, w = (float(each) / length for each in xyzw)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), xyz[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), xyz[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), xyz[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def quaternion_of(T: Transform) -> Floats:
    """x, y, z, w."""
    return Rotation.from_matrix(T[..., :3, :3]).as_quat()


def yaw_of(T: Transform) -> float:
    return math.atan2(T[1, 0], T[0, 0])


def planar(T: Transform) -> tuple[float, float, float]:
    """x, y and yaw."""
    return float(T[0, 3]), float(T[1, 3]), yaw_of(T)


def transform_points(T_a_b: Transform, points_b: Floats) -> Floats:
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


@kernel
def inverse(T: Transform) -> Transform:
    result = np.eye(4)
    for i in range(3):
        for j in range(3):
            result[i, j] = T[j, i]
            result[i, 3] -= T[j, i] * T[j, 3]
    return result


@kernel
def _cross_matrix(x: float, y: float, z: float) -> Floats:
    result = np.zeros((3, 3))
    result[0, 1], result[0, 2], result[1, 2] = -z, y, -x
    result[1, 0], result[2, 0], result[2, 1] = z, -y, x
    return result


@kernel
def exp(twist: Floats) -> Transform:
    """Where a body ends up after moving with a constant twist for unit time."""
    angle = math.sqrt(twist[0] ** 2 + twist[1] ** 2 + twist[2] ** 2)
    a, b, c = 1.0, 0.5, 1.0 / 6.0
    if angle > 1e-5:
        a, b, c = math.sin(angle) / angle, (1.0 - math.cos(angle)) / angle**2, (angle - math.sin(angle)) / angle**3
    cross = _cross_matrix(twist[0], twist[1], twist[2])
    T = np.eye(4)
    for i in range(3):
        T[i, 3] = twist[3 + i]
        for j in range(3):
            squared = twist[i] * twist[j] - (angle**2 if i == j else 0.0)
            T[i, j] += a * cross[i, j] + b * squared
            T[i, 3] += (b * cross[i, j] + c * squared) * twist[3 + j]
    return T


@kernel
def log(T: Transform) -> Floats:
    """The twist whose `exp` is T."""
    twist = np.zeros(6)
    twist[0], twist[1], twist[2] = (T[2, 1] - T[1, 2]) / 2, (T[0, 2] - T[2, 0]) / 2, (T[1, 0] - T[0, 1]) / 2
    sine = math.sqrt(twist[0] ** 2 + twist[1] ** 2 + twist[2] ** 2)
    cosine = (T[0, 0] + T[1, 1] + T[2, 2] - 1.0) / 2
    angle = math.atan2(sine, cosine)
    if sine > 1e-7:
        for i in range(3):
            twist[i] *= angle / sine
    elif cosine < 0.0:  # A half turn: the axis is in the symmetric part.
        k = 0 if T[0, 0] >= max(T[1, 1], T[2, 2]) else (1 if T[1, 1] >= T[2, 2] else 2)
        for i in range(3):
            twist[i] = angle * (T[i, k] + (1.0 if i == k else 0.0)) / math.sqrt(2.0 * (T[k, k] + 1.0))
    c = (1.0 - angle / 2 / math.tan(angle / 2)) / angle**2 if angle > 1e-4 else 1.0 / 12.0
    cross = _cross_matrix(twist[0], twist[1], twist[2])
    for i in range(3):
        twist[3 + i] = T[i, 3]
        for j in range(3):
            squared = twist[i] * twist[j] - (angle**2 if i == j else 0.0)
            twist[3 + i] += (c * squared - 0.5 * cross[i, j]) * T[j, 3]
    return twist


def between(T_w_a: Transform, T_w_b: Transform) -> Transform:
    """T_a_b."""
    return inverse(T_w_a) @ T_w_b


def interpolate(T_w_a: Transform, T_w_b: Transform, fraction: float) -> Transform:
    """Along the screw from a to b; a fraction outside 0 to 1 extrapolates."""
    return T_w_a @ exp(fraction * log(between(T_w_a, T_w_b)))


def orthonormalized(T: Transform) -> Transform:
    """Removes the rounding error that a long chain of products gathers."""
    result = T.copy()
    result[:3, :3] = 1.5 * T[:3, :3] - 0.5 * T[:3, :3] @ T[:3, :3].T @ T[:3, :3]
    return result
