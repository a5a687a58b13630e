"""The gyro, the wheels, the mount and the clocks against the LiDAR's own motion, and what mends each."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from trundle.arrays import Floats, Ints, Transform
from trundle.bags.finding import Finding
from trundle.geometry.poses import between, log
from trundle.geometry.trajectory import Trajectory
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.standing import WHEELS
from trundle.mapping.lidar_odometry import LidarOdometry
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import Imu, Measurement, Odometry, Scan
from trundle.settings import Settings

_ENOUGH_M, _ENOUGH_RAD, _MOST_SCANS = 40.0, 5.0, 3000
_LEAST_M, _LEAST_RAD, _STEP_S, _LONGEST_STEP_S = 3.0, 0.5, 0.4, 3.0
_OFFSETS_S, _CLEARLY, _OFF_CLOCK_S = np.arange(-1.0, 1.001, 0.01), 0.6, 0.025
_OFF_SCALE, _OFF_RAD, _OFF_HEIGHT_M = 0.06, math.radians(4), 0.05
_GROUND_M, _ROCKS_RAD = 12.0, 0.004
_UP = np.array([0.0, 0.0, 1.0])


@dataclass
class _Drive:
    lidar: Trajectory = field(default_factory=Trajectory)
    wheels: Trajectory = field(default_factory=Trajectory)
    imus: list[Imu] = field(default_factory=list)
    near: list[Floats] = field(default_factory=list)
    """Points close to the robot in some of the scans, from the LiDAR, in the base's axes."""
    scan: Scan | None = None


def cross_check(measurements: Iterable[Measurement], settings: Settings) -> list[Finding]:
    drive = _followed(measurements, settings)
    if drive.scan is None or not drive.near:
        return []
    spans_ns, steps = _steps(drive.lidar)
    T_true_said, findings = _mount(drive, drive.scan, spans_ns, steps, settings)
    steps = [T_true_said @ step @ between(T_true_said, np.eye(4)) for step in steps]
    twists = np.reshape([log(step) for step in steps], (-1, 6))
    has_driven, has_turned = np.abs(twists[:, 3]).sum() > _LEAST_M, _turned_rad(twists) > _LEAST_RAD
    if len(drive.wheels) > 1 and has_driven:
        findings += _wheels(drive.wheels, spans_ns, twists, has_turned, settings)
    if len(drive.imus) > 1 and has_turned:
        findings += _gyro(drive.imus, spans_ns, twists[:, :3], settings)
    if not (has_driven and has_turned):
        findings.append(Finding("cross-check", "not all could be checked: that takes a few metres and a turn"))
    return findings


def _followed(measurements: Iterable[Measurement], settings: Settings) -> _Drive:
    drive, reckoning, driven_m, turned_rad = _Drive(), DeadReckoning(0.1), 0.0, 0.0
    odometry = LidarOdometry(reckoning, Crop.of(settings))
    for each in measurements:
        if isinstance(each, Imu):
            drive.imus += [each] * (not drive.imus or each.stamp_ns > drive.imus[-1].stamp_ns)
        elif isinstance(each, Odometry):
            drive.wheels.add(each.stamp_ns, each.T_odom_base)
            reckoning.add(each)
        elif isinstance(each, Scan):
            # Wheels would pass their own faults on, so they are followed only between scans that are far apart.
            is_dense = drive.scan is not None and each.stamp_ns - drive.scan.stamp_ns < _STEP_S * 1e9
            with reckoning.without(*[WHEELS] * is_dense):
                step = odometry.place(each)
            moved = log(between(drive.lidar.poses[-1], step.T_odom_base)) if len(drive.lidar) else np.zeros(6)
            driven_m, turned_rad = driven_m + math.hypot(*moved[3:]), turned_rad + abs(moved[2])
            if len(drive.lidar) % 10 == 0 and len(points := (each.parts or [each])[0].points_lidar[::5]):
                ranges_m = np.linalg.norm(points, axis=1)
                drive.near.append(points[(ranges_m > 1.0) & (ranges_m < _GROUND_M)] @ each.T_base_lidar[:3, :3].T)
            drive.lidar.add(step.stamp_ns, step.T_odom_base)
            drive.scan = each
            if (driven_m > _ENOUGH_M and turned_rad > _ENOUGH_RAD) or len(drive.lidar) > _MOST_SCANS:
                break
    return drive


def _steps(track: Trajectory) -> tuple[Ints, list[Transform]]:
    kept = [0]
    for index, stamp_ns in enumerate(track.stamps_ns):
        kept += [index] * (stamp_ns - track.stamps_ns[kept[-1]] >= _STEP_S * 1e9)
    pairs = [(a, b) for a, b in pairwise(kept) if track.stamps_ns[b] - track.stamps_ns[a] < _LONGEST_STEP_S * 1e9]
    spans_ns = np.array([(track.stamps_ns[a], track.stamps_ns[b]) for a, b in pairs], np.int64).reshape(-1, 2)
    return spans_ns, [between(track.poses[a], track.poses[b]) for a, b in pairs]


def _turned_rad(twists: Floats) -> float:
    """Without the noise of driving straight."""
    return float((turns_rad := np.linalg.norm(twists[:, :3], axis=1))[turns_rad > 0.04].sum())


def _mount(
    drive: _Drive, scan: Scan, spans_ns: Ints, steps: list[Transform], settings: Settings
) -> tuple[Transform, list[Finding]]:
    """The ground gives roll, pitch and height, and the direction of travel the yaw. Also T_true_said of the base."""
    twists, at_m = np.reshape([log(step) for step in steps], (-1, 6)), scan.T_base_lidar[:3, 3]
    axis = np.linalg.svd(twists[:, :3])[2][0] if _turned_rad(twists) > 2 * _LEAST_RAD else _UP
    if not (planes := [plane for points in drive.near if (plane := _ground(points, axis)) is not None]):
        return np.eye(4), []
    *up, above_m = np.median(planes, axis=0)
    R = Rotation.align_vectors([_UP], [up])[0]
    moves = np.reshape([R.apply(step[:3, 3]) for step in steps], (-1, 3))[:, :2] @ (1.0, 1j)
    moves = moves[np.abs(twists[:, :3] @ up) < 0.03 + 0.02 * np.abs(moves)]
    if np.abs(moves).sum() > _LEAST_M:  # If it drove backwards as its wheels say forwards, they are taken to be right.
        heading_rad = float(np.angle((moves**2 / np.abs(moves).clip(1e-6)).sum())) / 2
        is_back = (moves * np.exp(-1j * heading_rad)).real.sum() < 0 < _travel_m(drive.wheels, spans_ns)
        R = Rotation.from_rotvec(-(heading_rad + math.pi * is_back) * _UP) * R
    T, findings, height_m = np.eye(4), [], float(above_m - at_m[2])
    angles = _angles(
        (R if R.magnitude() > _OFF_RAD else Rotation.identity()) * Rotation.from_matrix(scan.T_base_lidar[:3, :3])
    )
    if R.magnitude() > _OFF_RAD:
        T[:3, :3], T[:3, 3] = R.as_matrix(), at_m - R.apply(at_m)
        text = f"the LiDAR is turned {math.degrees(R.magnitude()):.0f} degrees from its mount"
        findings.append(Finding("mount", f"{text}. Set sensors.lidar_mount: {_listed(at_m, 2) + angles}", "mend"))
    if abs(off_m := height_m - (settings.robot.base_height_m or scan.base_height_m)) > _OFF_HEIGHT_M:
        lifted = f"sensors.lidar_mount: {_listed(at_m + off_m * _UP, 2) + angles}"
        cure = f"robot.base_height_m: {height_m:.2f}, or else {lifted}" if height_m > 0 else lifted
        findings.append(Finding("mount", f"the LiDAR is {above_m:.2f} m above the ground. Set {cure}", "mend"))
    return T, findings or [Finding("mount", f"fits the ground and the motion, {above_m:.2f} m up")]


def _travel_m(wheels: Trajectory, spans_ns: Ints) -> float:
    return float(np.nansum(_wheeled(wheels, spans_ns, 0.0)[:, 3])) if len(wheels) > 1 else 1.0


def _ground(points: Floats, axis: Floats) -> Floats | None:
    """Its normal towards the LiDAR, and the LiDAR's height: the fullest plane that lies about square to the axis."""
    if len(points) < 100:
        return None
    corners = points[np.random.default_rng(0).integers(len(points), size=(300, 3))]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
    offsets_m, few = np.einsum("ij,ij->i", normals, corners[:, 0]), points[:: len(points) // 1500 + 1]
    # Near points count for more, since a road beside the sidewalk is a step lower.
    counts = np.linalg.norm(few, axis=1) ** -2 @ (np.abs(few @ normals.T - offsets_m) < 0.04)
    if not (counts := counts * (np.abs(normals @ axis) > 0.7)).any():
        return None
    inliers = few[np.abs(few @ normals[best := counts.argmax()] - offsets_m[best]) < 0.04]
    normal = np.linalg.svd(inliers - inliers.mean(axis=0), full_matrices=False)[2][-1]
    return np.append(normal, -normal @ inliers.mean(axis=0)) * np.sign(-normal @ inliers.mean(axis=0))


def _wheeled(wheels: Trajectory, spans_ns: Ints, offset_s: float) -> Floats:
    ends = [[wheels.at(int(stamp_ns + round(offset_s * 1e9)), 0.3) for stamp_ns in span] for span in spans_ns]
    return np.reshape([np.full(6, np.nan) if a is None or b is None else log(between(a, b)) for a, b in ends], (-1, 6))


def _fitted(own: Floats, seen: Floats) -> tuple[Floats, float]:
    """The factor for each of the sensor's columns, were it to follow `seen`, and the share that is left unexplained."""
    known = np.isfinite(own).all(axis=1)
    own, seen, weights = own[known], seen[known], np.ones(known.sum())
    for _ in range(4):
        factors = (weights * seen) @ own / max(float(weights @ seen**2), 1e-12)
        misses = np.linalg.norm(own - np.outer(seen, factors), axis=1)
        weights = 1.0 / (1.0 + (misses / (3.0 * np.quantile(misses, 0.8) + 1e-9)) ** 2) if len(misses) else weights
    return factors, float(np.sqrt(weights @ misses**2 / np.maximum(weights @ (own**2).sum(axis=1), 1e-12))) if len(
        own
    ) else 1.0


def _offset_s(miss_at: Callable[[float], float]) -> float:
    """What the sensor's clock is ahead by; 0 unless that is plain."""
    rough_s = min(_OFFSETS_S[::5].tolist(), key=miss_at)
    best_s = min(_OFFSETS_S[np.abs(_OFFSETS_S - rough_s) < 0.05].tolist(), key=miss_at)
    return best_s if abs(best_s) > _OFF_CLOCK_S and miss_at(best_s) < _CLEARLY * miss_at(0.0) else 0.0


def _clock(name: str, key: str, offset_s: float, stated_s: float) -> list[Finding]:
    text = f"stamps are {offset_s:+.2f} s off the LiDAR's. Set sensors.{key}_time_offset_s: {stated_s - offset_s:.2f}"
    return [Finding(name, text, "mend")] * bool(offset_s)


def _wheels(wheels: Trajectory, spans_ns: Ints, twists: Floats, has_turned: bool, settings: Settings) -> list[Finding]:
    def fits(offset_s: float) -> list[tuple[Floats, float]]:
        own = _wheeled(wheels, spans_ns, offset_s)
        return [_fitted(own[:, k, None], twists[:, k]) for k in (3, 2)[: 1 + has_turned]]

    sensors, offset_s = settings.sensors, _offset_s(lambda each: sum(miss for _, miss in fits(each)))
    findings, ((scale,), *turn) = [], (factors for factors, _ in fits(offset_s))
    if abs(scale) < 0.02:
        return [Finding("wheels", "they stand still while the LiDAR moves. Check the encoders", "mend")]
    if abs(scale - 1.0) > _OFF_SCALE:
        text = (
            f"they give {scale:.2f} m for each metre. Set sensors.odometry_scale: {sensors.odometry_scale / scale:.3g}"
        )
        findings.append(Finding("wheels", text, "mend"))
    if turn and turn[0][0] < 0:
        mirrored = str(not sensors.odometry_mirrored).lower()
        findings.append(
            Finding("wheels", f"they turn the wrong way. Set sensors.odometry_mirrored: {mirrored}", "mend")
        )
    if turn and abs(abs(turn[0][0]) - 1.0) > 2 * _OFF_SCALE:
        text = f"they give {abs(turn[0][0]):.2f} of each turn. Multiply the base driver's wheel separation by that"
        findings.append(Finding("wheels", text, "mend"))
    findings += _clock("wheels", "odometry", offset_s, sensors.odometry_time_offset_s)
    return findings or [Finding("wheels", f"agree with the LiDAR: {scale:.3f} m for each metre")]


def _gyro(imus: list[Imu], spans_ns: Ints, turns_rad: Floats, settings: Settings) -> list[Finding]:
    sensors, times_s = settings.sensors, np.array([(each.stamp_ns - imus[0].stamp_ns) * 1e-9 for each in imus])
    angles_rad = cumulative_trapezoid([each.angular_velocity_radps for each in imus], times_s, axis=0, initial=0)

    def turned(offset_s: float) -> Floats:
        ends_s = (spans_ns - imus[0].stamp_ns) * 1e-9 + offset_s
        own = np.column_stack([np.diff(np.interp(ends_s, times_s, each, np.nan, np.nan)) for each in angles_rad.T])
        is_straight = (np.abs(turns_rad[:, 2]) < 0.01) & np.isfinite(own[:, 0])
        rates = own[is_straight] / np.diff(ends_s[is_straight])
        return own - np.diff(ends_s) * (np.median(rates, axis=0) if len(rates) > 4 else 0.0)

    offset_s = _offset_s(lambda each: _fitted(turned(each), turns_rad[:, 2])[1])
    axis, unexplained = _fitted(own := turned(offset_s), turns_rad[:, 2])
    if unexplained > 0.7 or (scale := float(np.linalg.norm(axis))) < 1e-3:
        return [Finding("gyro", "it does not follow the LiDAR's turns. Set sensors.imu_topic: none", "mend")]
    # Gravity tells an IMU that is upside down from a gyro that counts the other way.
    sign = -1.0 if axis @ np.mean([each.acceleration_mps2 for each in imus], axis=0) < 0 and axis[2] < 0 else 1.0
    R, known = Rotation.align_vectors([_UP], [sign * axis])[0], np.isfinite(own[:, 0])
    rocking, seen = R.apply(own[known] * sign / scale)[:, :2] @ (1.0, 1j), turns_rad[known, :2] @ (1.0, 1j)
    shared = seen @ rocking.conj() / max(float(np.linalg.norm(seen) * np.linalg.norm(rocking)), 1e-12)
    if abs(shared) > 0.6 and np.abs(rocking).std() > _ROCKS_RAD:
        R = Rotation.from_rotvec(round(float(np.angle(shared)) / (math.pi / 2)) * math.pi / 2 * _UP) * R
    findings = []
    if abs(sign * scale - 1.0) > _OFF_SCALE:
        is_in_degrees = abs(math.radians(scale) - 1.0) < 0.15
        cure = (
            f"Set sensors.gyro_scale: {sensors.gyro_scale * sign / (math.degrees(1) if is_in_degrees else scale):.5g}"
        )
        text = f"it gives {sign * scale:.3g} times each turn{', as in degrees a second' * is_in_degrees}. {cure}"
        findings.append(Finding("gyro", text, "mend"))
    if R.magnitude() > 2 * _OFF_RAD:
        angles = _angles(R * Rotation.from_euler("xyz", sensors.imu_rotation_deg, degrees=True))
        findings.append(
            Finding("gyro", f"its axes are not its frame's. Set sensors.imu_rotation_deg: {angles}", "mend")
        )
    findings += _clock("gyro", "imu", offset_s, sensors.imu_time_offset_s)
    return findings or [Finding("gyro", f"agrees with the LiDAR: {scale:.3f} of each turn")]


def _angles(R: Rotation) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Gimbal lock only makes the angles ambiguous.
        return _listed(R.as_euler("xyz", degrees=True), 1)


def _listed(values: Floats, decimals: int) -> list[float]:
    return (values.round(decimals) + 0.0).tolist()
