"""A district's map, made as a real one is: drive every footway, record a bag, build from it."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import trundle
from trundle.arrays import Floats, Transform
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.files.cache import cache_entry
from trundle.files.progress import Progress, quiet
from trundle.geometry.plane import Polyline
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.from_drive import build_map
from trundle.maps.footways import FOOTWAYS, Footway, Network, write_network
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Measurement
from trundle.settings import Settings
from trundle.sim.district import KERB_M, District, DistrictSpec, park_cars
from trundle.sim.lidar import SWEEP_S, Lidar, LidarSpec
from trundle.sim.scene import Scene
from trundle.sim.sensors import Receiver
from trundle.sim.walkers import scatter_walkers
from trundle.sim.world import START_NS
from trundle.streets.crossings import with_surveyed_kerbs

_SPEED_MPS = 1.5
_SCAN_EVERY_NS = 10**9
_MAP_MAKING_CODE = (
    "geometry/*.py",
    "map*/*.py",
    "sim/*district.py",
    "sim/lidar.py",
    "sim/scene.py",
    "sim/survey.py",
    "streets/*.py",
)


def district_map(spec: DistrictSpec, district: District, progress: Progress = quiet) -> Path:
    """The map's folder in the user's cache, surveying the district first if it is not there yet."""
    digest = hashlib.sha256(spec.model_dump_json().encode())
    digest.update(spec.osm.read_bytes() if spec.osm else b"")
    for pattern in _MAP_MAKING_CODE:
        for source in sorted(Path(trundle.__file__).parent.glob(pattern)):
            digest.update(source.read_bytes())
    with cache_entry("districts", digest.hexdigest()[:16]) as folder:
        if not (folder / FOOTWAYS).exists():
            map_district(district, spec.seed, folder, progress)
    return folder


def map_district(district: District, seed: int, output: Path, progress: Progress = quiet) -> None:
    """The survey vehicle is taken to know its poses, so the map's frame is the world's and errors can be measured."""
    poses, settings = Trajectory(), Settings()
    with TemporaryDirectory(dir=output.parent, prefix=".survey") as scratch:
        with BagWriter(Path(scratch) / "bag") as writer:
            for measurement in survey_drive(district, seed, poses, progress):
                writer.write(measurement, measurement.stamp_ns)
        bag = Bag(Path(scratch) / "bag", settings.sensors)
        build_map(bag.measurements(progress, "Reading the survey"), poses, output, settings, progress, is_exact=True)
    write_network(output, with_surveyed_kerbs(Network(district.footways, roads=district.roads), MapStore(output)))


def survey_drive(
    district: District, seed: int, poses: Trajectory, progress: Progress = quiet, people_per_km: float = 25.0
) -> Iterator[Measurement]:
    """A scan every 1.5 m along every footway. Adds the poses of each scan to `poses` before it is yielded."""
    cars, people, noise, gnss = np.random.default_rng([seed, 3]).spawn(4)  # Deliveries draw from other streams.
    solids = district.solids + park_cars(district, 0.5, cars)
    ground = Scene(district.surfaces)
    lidar = Lidar(LidarSpec(), Scene(district.surfaces + [solid.triangles() for solid in solids]), noise)
    receiver, tour = Receiver(gnss), Polyline(_tour(district.footways))
    count = round(people_per_km * sum(line.length_m for line in district.promenades) / 1000)
    walkers = scatter_walkers(district.promenades, count, [], people)
    stations_m = np.arange(0.0, tour.length_m, _SPEED_MPS * _SCAN_EVERY_NS * 1e-9)
    height_m = KERB_M
    for index, station_m in enumerate(progress(stations_m, "Surveying the district", len(stations_m))):
        stamp_ns = START_NS + index * _SCAN_EVERY_NS
        heading = tour.direction_at(station_m)
        starts = tour.at(station_m) + np.outer([0.0, _SPEED_MPS * SWEEP_S], heading)
        sweep: list[Transform] = [
            ground.settle((x, y, math.atan2(heading[1], heading[0])), height_m) for x, y in starts
        ]
        height_m = sweep[0][2, 3]
        poses.add(stamp_ns, sweep[0])
        poses.add(stamp_ns + round(SWEEP_S * 1e9), sweep[1])
        bodies = [walker.step(_SCAN_EVERY_NS * 1e-9, [], KERB_M) for walker in walkers]
        yield receiver.measure(stamp_ns, sweep[0])
        yield lidar.sweep(stamp_ns, sweep, [body for body in bodies if math.dist(body.pose[:2], starts[0]) > 0.9])


def _tour(footways: list[Footway]) -> Floats:
    """A walk along every way, which goes back on its tracks only to reach ways that it has not driven."""
    ahead: dict[tuple[float, ...], list[tuple[float, ...]]] = defaultdict(list)
    for way in footways:
        corners = [tuple(point) for point in way.points.round(3).tolist()]
        for a, b in pairwise(corners):
            ahead[a].append(b)
            ahead[b].append(a)
    neighbours = {node: list(others) for node, others in ahead.items()}
    walk = [next(iter(ahead))]
    while True:
        paths, seen = [[walk[-1]]], {walk[-1]}
        for path in paths:
            if ahead[path[-1]]:
                break
            fresh = [node for node in neighbours[path[-1]] if node not in seen]
            seen.update(fresh)
            paths += [[*path, node] for node in fresh]
        else:
            return np.array(walk)
        onward = ahead[path[-1]].pop(0)
        ahead[onward].remove(path[-1])
        walk += [*path[1:], onward]
