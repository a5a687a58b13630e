"""The campus, mapped from poses that drift by 1 m before the revisit: as given, and refined."""

from time import perf_counter

import numpy as np

from benchmarks.common import SCRATCH, data, localize, read, table
from trundle.files.tum import read_tum
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.from_drive import build_map
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.settings import Settings


def drifted(poses, span_ns):
    shares = np.interp(poses.stamps_ns, span_ns, (0.0, 1.0))
    moved = (from_xyz_rpy(0.8 * share, 0.6 * share) @ pose for share, pose in zip(shares, poses.poses, strict=True))
    return Trajectory(zip(poses.stamps_ns, moved, strict=True))


def revisits(poses):
    """Pairs of scans within 5 m of each other, and over 100 m apart along the drive."""
    xy = poses.positions()[:, :2]
    stations_m = np.append(0.0, np.cumsum(np.hypot(*np.diff(xy, axis=0).T)))
    return np.argwhere((np.linalg.norm(xy[:, None] - xy, axis=2) < 5.0) & (stations_m - stations_m[:, None] > 100.0))


def main():
    survey, patrol = read("campus/survey"), read("campus/patrol")
    poses, truth = (read_tum(data(f"campus/{name}.tum")) for name in ("survey", "patrol"))
    pairs, rows = revisits(poses), []
    first, second = pairs[np.diff(pairs).argmin()]
    span_ns = poses.stamps_ns[first], poses.stamps_ns[second]
    cases = {"As published": (poses, False), "Drifting": (drifted(poses, span_ns), False)}
    for name, (given, refine) in (cases | {"Drifting, `--refine`": (cases["Drifting"][0], True)}).items():
        began = perf_counter()
        build_map(survey, given, SCRATCH / "quality", Settings(), refine=refine)
        took_s, store = perf_counter() - began, MapStore(SCRATCH / "quality")
        moves_m = store.trajectory().positions() - poses.positions()
        moves = (np.interp(truth.stamps_ns, poses.stamps_ns, axis) for axis in moves_m.T)
        moved = (from_xyz_rpy(*move) @ pose for *move, pose in zip(*moves, truth.poses, strict=True))
        estimates, errors_m, _ = localize(patrol, store, Trajectory(zip(truth.stamps_ns, moved, strict=True)))
        bounds_m, is_tracking = np.array([(each.error_bound_m, each.state.value == "tracking") for each in estimates]).T
        apart_m = np.hypot(*np.diff(moves_m[pairs, :2], axis=1)[:, 0].T).max()
        rows.append(
            [
                name,
                f"{apart_m:.2f}",
                f"{np.nanmax(read_places(store).error_m):.2f}",
                f"{np.mean(~(errors_m > bounds_m)):.1%}",
                f"{np.median(bounds_m):.2f}",
                f"{is_tracking.mean():.0%}",
                f"{errors_m[is_tracking == 1].max():.2f}",
                f"{took_s:.0f}",
            ]
        )
    header = ["Poses", "Passes apart, at most (m)", "By the map's own measure (m)", "Bound held", "Median bound (m)"]
    table([*header, "Tracking", "Worst error while tracking (m)", "Build (s)"], rows)
