"""The state and the error bound, on drives that the boundary was not fitted on."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from benchmarks.common import campus, localize, road, scans_of, table
from trundle.geometry.poses import from_xyz_rpy, inverse, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.maps.store import MapStore
from trundle.sensors.measurements import GnssFix, Odometry, Scan
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World

BEFORE, AFTER = 5, 12


def simulated(seed):
    spec = DistrictSpec(seed=seed, columns=1)
    district, scenario = (
        generate_district(spec),
        Scenario(district=spec, start=(6, 2.4, 0), goal=(50, 2.4), people=40, seed=seed),
    )
    world, store, measurements = World(district, scenario, Settings().robot), MapStore(district_map(spec, district)), []

    class Tap:
        write = staticmethod(lambda measurement, _: measurements.append(measurement))

    for _ in drive(world, make_stack(store, scenario, Settings()), scenario, Tap):
        pass
    return measurements, store, world.truth


def narrowed(measurements, degrees):
    def narrow(scan):
        x, y, _ = transform_points(scan.T_base_lidar, scan.points_lidar).T
        kept = np.abs(np.degrees(np.arctan2(y, x))) <= degrees / 2
        return replace(
            scan, points_lidar=scan.points_lidar[kept], times_s=None if scan.times_s is None else scan.times_s[kept]
        )

    return [narrow(each) if isinstance(each, Scan) else each for each in measurements]


def episode(measurements, truth, rng, carried):
    """A few scans, then the robot is carried to another part of the drive, or its odometry leaps by 0.6 to 3 m.

    Stamps are set 0.1 s apart, so that a count of scans means what it does on a robot. There is no GNSS.
    """
    scans, wheels = (
        scans_of(measurements),
        Trajectory((m.stamp_ns, m.T_odom_base) for m in measurements if isinstance(m, Odometry)),
    )
    first = int(rng.integers(len(scans) - BEFORE - AFTER))
    second = int(rng.integers(len(scans) - AFTER)) if carried else first + BEFORE
    chosen = scans[first : first + BEFORE] + scans[second : second + AFTER]
    bearing, leap_m = rng.uniform(0, 2 * np.pi), 0.0 if carried else rng.uniform(0.6, 3.0)
    join = wheels.at(scans[first + BEFORE].stamp_ns, 1) @ from_xyz_rpy(
        leap_m * np.cos(bearing), leap_m * np.sin(bearing)
    )
    join = join @ inverse(wheels.at(chosen[BEFORE].stamp_ns, 1))
    spliced, poses = [], Trajectory()
    for index, scan in enumerate(chosen):
        stamp_ns, shift = 10**18 + index * 10**8, join if index >= BEFORE else np.eye(4)
        ends = {0, scan.sweep_ns[1] - scan.stamp_ns}
        spliced += [
            Odometry(stamp_ns + end - bool(end), shift @ wheels.at(scan.stamp_ns + end, 1)) for end in sorted(ends)
        ]
        spliced.append(replace(scan, stamp_ns=stamp_ns))
        poses.add(stamp_ns, truth.at(scan.stamp_ns, 0.01))
    return spliced, poses


def main():
    drives = {pair.name: (pair.patrol, pair.store, pair.truth) for pair in (campus(), road())}
    drives |= {f"simulated {seed}": simulated(seed) for seed in (501, 502)}
    for name in ("campus", "simulated 501"):
        drives[f"{name}, cut to 70 degrees"] = (narrowed(drives[name][0], 70), *drives[name][1:])
    rows, pooled = [], []
    for name, (measurements, store, truth) in drives.items():
        estimates, errors_m, _ = localize(measurements, store, truth)
        tracking, bounds_m = np.array([(e.state.value == "tracking", e.error_bound_m) for e in estimates]).T
        known = np.isfinite(errors_m)
        pooled.append(np.column_stack([bounds_m, errors_m])[known])
        alarms, held = np.mean(~(errors_m > 0.5) & (tracking == 0)), np.mean(errors_m[known] <= bounds_m[known])
        rows.append(
            [
                name,
                len(estimates),
                f"{alarms:.1%}",
                f"{held:.1%}",
                f"{np.median(bounds_m):.3f}",
                f"{np.max(errors_m[tracking == 1]):.2f}",
            ]
        )
    table(["Drive", "Scans", "False alarms", "Bound held", "Median bound (m)", "Worst error while tracking (m)"], rows)
    pooled = np.vstack(pooled)
    quarters = np.array_split(pooled[np.argsort(pooled[:, 0])], 4)
    rows = [
        [f"{np.median(q[:, 0]):.3f}", f"{np.median(q[:, 1]):.3f}", f"{np.quantile(q[:, 1], 0.99):.3f}"]
        for q in quarters
    ]
    table(["Median bound, by quarter of all scans (m)", "Median error (m)", "99th percentile (m)"], rows)
    print(f"Rank correlation of bound and error: {spearmanr(pooled).statistic:.2f}\n")
    table(
        ["Drive", "Fault", "Episodes", "Wrong poses", "Errors over 0.5 m", "Flagged at once", "Mended within 10 scans"],
        list(faults(drives)),
    )


def faults(drives):
    rng = np.random.default_rng(0)
    for name in (
        "campus",
        "simulated 501",
        "simulated 502",
        "simulated 501, cut to 70 degrees",
        "campus, cut to 70 degrees",
    ):
        measurements, store, truth = drives[name]
        measurements = [each for each in measurements if not isinstance(each, GnssFix)]
        for carried in (True, False):
            wrong = large = flagged = mended = 0
            for _ in range(count := 40):
                spliced, poses = episode(measurements, truth, rng, carried)
                estimates, errors_m, _ = localize(spliced, store, poses)
                tracking = np.array([estimate.state.value == "tracking" for estimate in estimates])
                claims_m, off = np.where(tracking, errors_m, 0.0), ~(errors_m[BEFORE:] <= 0.5)
                wrong += bool((claims_m > 1.0).any() or (claims_m > 0.5).sum() > 3)
                large, flagged = large + off.sum(), flagged + (off & ~tracking[BEFORE:]).sum()
                mended += bool((tracking & (errors_m < 0.3))[BEFORE : BEFORE + 10].any())
            yield [name, "kidnap" if carried else "odometry leap", count, wrong, large, flagged, mended]
