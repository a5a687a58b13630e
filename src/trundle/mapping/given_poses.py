"""Placing a drive's scans at poses from another SLAM."""

import logging
import math
from collections.abc import Iterable

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.trajectory import Trajectory
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.mapping.keyframes import Keyframes
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Measurement, Scan

_log = logging.getLogger(__name__)

_SHARP_S = 0.11
"""A scan farther than this from a given pose would blur the map."""
_OVERHANG_NS = 55_000_000


def place_scans(drive: Iterable[Measurement], poses: Trajectory, crop: Crop, keyframes: Keyframes) -> Trajectory:
    """Fills the keyframes and returns the pose of every scan."""
    reckoning = DeadReckoning(0.0)
    placed, stamps_ns = Trajectory(), []
    for measurement in drive:
        reckoning.add(measurement)
        if isinstance(scan := measurement, Scan):
            stamps_ns.append(scan.stamp_ns)
            reckoning.forget_before(scan.stamp_ns - 10**9)
            inside = poses.stamps_ns[0] - _OVERHANG_NS <= scan.stamp_ns <= poses.stamps_ns[-1] + _OVERHANG_NS
            if not inside or (pose := poses.at(scan.stamp_ns, math.inf)) is None:
                continue
            placed.add(scan.stamp_ns, pose)
            if poses.at(scan.stamp_ns, _SHARP_S) is not None and keyframes.wants(scan.stamp_ns, pose):
                points = deskew(scan, _sweep_twist(scan, poses, reckoning), crop)
                keyframes.add(scan.stamp_ns, pose, points, scan.T_base_lidar[:3, 3])
    if not keyframes.frames:
        scans = f"{min(stamps_ns) * 1e-9:.1f} to {max(stamps_ns) * 1e-9:.1f} s" if stamps_ns else "no time"
        raise InputError(
            f"No scan has a pose: the scans span {scans}, and the poses {poses.stamps_ns[0] * 1e-9:.1f} to "
            f"{poses.stamps_ns[-1] * 1e-9:.1f} s. Give this bag's poses, stamped in seconds like its scans' headers."
        )
    if skipped := len(set(stamps_ns)) - len(placed):
        _log.warning("%d of %d scans are outside the poses' time span and were left out.", skipped, len(stamps_ns))
    return placed


def _sweep_twist(scan: Scan, poses: Trajectory, reckoning: DeadReckoning) -> Floats:
    """From the poses where they are dense enough to show the sweep, otherwise from the wheels."""
    if (twist := poses.twist(*scan.sweep_ns, 0.06)) is not None:
        return twist
    reckoning.coasting_twist = poses.twist(*scan.sweep_ns, math.inf)
    return reckoning.sweep_twist(scan)
