"""Small worlds, and drives through them along a given path."""

import math
import os
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from trundle.background import ModelledWorker
from trundle.geometry.plane import drive as arc
from trundle.geometry.plane import wrap
from trundle.geometry.trajectory import Trajectory
from trundle.localization.estimate import State
from trundle.localization.localizer import Localizer
from trundle.mapping.from_drive import build_map
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Scan
from trundle.settings import Settings
from trundle.sim.district import park_cars
from trundle.sim.families import TOWN
from trundle.sim.generate import generate_district
from trundle.sim.lidar import Lidar, LidarSpec
from trundle.sim.scene import Scene, Solid, flat
from trundle.sim.sensors import InertialUnit, Receiver, Wheels
from trundle.sim.survey import district_map

START_NS = 1_600_000_000 * 10**9
GROUND = flat(shapely.box(-200, -200, 400, 200), 0.0)


def box(x0, y0, x1, y1, top=5.0, bottom=0.0):
    return Solid("box", shapely.box(x0, y0, x1, y1), bottom, top).triangles()


def clutter(seed, x_range, y_range, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform((x_range[0], y_range[0]), (x_range[1], y_range[1]), (count, 2))
    return [box(*corner, *(corner + rng.uniform(0.4, 4.0, 2)), rng.uniform(1.5, 9.0)) for corner in corners]


def path(pose, *legs):
    """A pose every 20 ms. Each leg is a speed, a yaw rate and a duration. The yaw rate changes at 4 rad/s²."""
    poses, yaw_rate = [tuple(map(float, pose))], legs[0][1]
    for speed, wanted, duration_s in legs:
        for _ in range(round(duration_s / 0.02)):
            yaw_rate += min(max(wanted - yaw_rate, -0.08), 0.08)
            poses.append(arc(poses[-1], speed, yaw_rate, 0.02))
    return poses


@dataclass
class Drive:
    measurements: list
    truth: Trajectory

    @property
    def scans(self):
        return [each for each in self.measurements if isinstance(each, Scan)]

    def only(self, *kinds):
        return Drive([each for each in self.measurements if isinstance(each, kinds)], self.truth)


@dataclass
class Place:
    ground: list
    things: list

    @cached_property
    def scenes(self):
        return Scene(self.ground), Scene(self.ground + self.things)

    def drive(self, poses, lidar=None, every=1, seed=0, bodies=lambda t, pose: [], height_m=0.1):
        """A jump in the poses is a kidnap, which the wheels and the IMU do not notice."""
        ground, scene = self.scenes
        rngs = np.random.default_rng(seed).spawn(4)
        sensor = Lidar(lidar or LidarSpec(columns=512), scene, rngs[0])
        wheels, imu, gnss = Wheels(rngs[1]), InertialUnit(rngs[2]), Receiver(rngs[3])
        drive = Drive([wheels.measure(START_NS, 0.0, 0.0)], Trajectory())
        sweep = [ground.settle(poses[0], height_m)]
        drive.truth.add(START_NS, sweep[0])
        for step, (before, pose) in enumerate(pairwise(poses), 1):
            now_ns, T = START_NS + step * 20_000_000, ground.settle(pose, sweep[-1][2, 3])
            distance_m, turn_rad = math.dist(before[:2], pose[:2]), wrap(pose[2] - before[2])
            if distance_m > 1.0:
                sweep, distance_m, turn_rad = [T] * len(sweep), 0.0, 0.0
                drive.truth.add(now_ns - len(sweep) * 20_000_000, T)
            drive.truth.add(now_ns, T)
            drive.measurements += [
                imu.measure(now_ns, sweep[-1], T, 0.02),
                wheels.measure(now_ns, distance_m, turn_rad),
            ]
            drive.measurements += [gnss.measure(now_ns, T)] if step % 50 == 1 else []
            sweep.append(T)
            if len(sweep) == 6:
                if (step // 5 - 1) % every == 0:
                    drive.measurements.append(sensor.sweep(now_ns - 10**8, sweep, bodies(step * 0.02, pose)))
                sweep = [T]
        return drive

    def map(self, poses, folder, every=5, **options):
        survey = self.drive(poses, every=every, seed=99, **options)
        build_map(survey.measurements, survey.truth, folder, Settings(), is_exact=True)
        return MapStore(folder)


@dataclass
class Town(Place):
    """A generated district on a later visit than its survey's, so the parked cars have moved."""

    store: MapStore


@cache
def town():
    district = generate_district(TOWN)
    solids = district.solids + park_cars(district, 0.6, np.random.default_rng(5))
    return Town(district.surfaces, [solid.triangles() for solid in solids], MapStore(district_map(TOWN, district)))


def scratch():
    return Path(tempfile.mkdtemp(dir=os.environ.get("XDG_CACHE_HOME"))) / "map"


@dataclass
class Run:
    estimates: list
    errors_m: np.ndarray
    """NaN while lost."""

    @property
    def states(self):
        return [estimate.state.value for estimate in self.estimates]

    @property
    def bounds_m(self):
        return np.array([estimate.error_bound_m for estimate in self.estimates])

    @property
    def rmse_m(self):
        """NaN if any scan has no pose."""
        return math.sqrt(np.mean(self.errors_m**2))

    @property
    def worst_claim_m(self):
        """The largest error that was reported as tracking."""
        claims = [
            error for error, each in zip(self.errors_m, self.estimates, strict=True) if each.state is State.TRACKING
        ]
        return max(claims, default=0.0)


def localize(drive, store, hint="true", settings=None, tile_latency_s=0.15, search_factor=1.0):
    tiles, search = ModelledWorker(tile_latency_s), ModelledWorker(lambda answer: search_factor * answer.work_s)
    hint = drive.truth.at(drive.scans[0].stamp_ns, 0.1) if isinstance(hint, str) else hint
    localizer, estimates = Localizer(store, settings or Settings(), tiles, search, hint), []
    for measurement in drive.measurements:
        if isinstance(measurement, Scan):
            estimates.append(localizer.add_scan(measurement))
            tiles.run_waiting()
            search.run_waiting()
        else:
            localizer.add(measurement)
    errors_m = [
        math.nan
        if each.T_map_base is None
        else math.dist(each.T_map_base[:2, 3], drive.truth.at(each.stamp_ns, 0.1)[:2, 3])
        for each in estimates
    ]
    return Run(estimates, np.array(errors_m))
