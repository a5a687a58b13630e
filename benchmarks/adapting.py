"""`model adapt` in a district paved with setts, which the `district` model has never seen; then the `lawn` delivery."""

import subprocess
import sys
from contextlib import closing
from time import perf_counter

import numpy as np
import shapely

from benchmarks.common import SCRATCH, table
from trundle.bags.writer import BagWriter
from trundle.geometry.trajectory import Trajectory
from trundle.inference.model import load_model
from trundle.perception.segmentation import Segmenter
from trundle.sensors.measurements import Scan
from trundle.settings import Settings
from trundle.sim.appearance import CLASSES, PAVEMENT
from trundle.sim.camera import Camera, CameraSpec
from trundle.sim.delivery import simulate
from trundle.sim.district import park_cars
from trundle.sim.generate import generate_district
from trundle.sim.scenario import load_scenario
from trundle.sim.scene import Scene, rectangle
from trundle.sim.survey import district_map, survey_drive

SETTS, DELIVERIES = CameraSpec(paving="setts"), 3


def drive(spec, seed):
    """The survey with a camera, in the light of one day, and with lawns beside the track. Gives true classes too."""
    district, rng, poses = generate_district(spec), np.random.default_rng(seed), Trajectory()
    track = shapely.MultiLineString([way.points for way in district.footways]).buffer(0.5)
    lawns = [rectangle(door, *rng.uniform((4, 3), (12, 6))) for door in district.doors[seed % 3 :: 3]]
    solids = district.solids + park_cars(district, 0.5, rng)
    scene = Scene(district.surfaces + [solid.triangles() for solid in solids])
    names = [""] * len(district.surfaces) + [solid.name for solid in solids]
    camera = Camera(SETTS, scene, names, [("lawn", lawn.difference(track)) for lawn in lawns], rng)
    for measurement in survey_drive(district, spec.seed, poses, people_per_km=0):
        yield measurement, None
        if isinstance(measurement, Scan):
            yield camera.shoot(measurement.stamp_ns, poses.at(measurement.stamp_ns), [])


def pavement_iou(model, pictures):
    both = either = 0
    with closing(Segmenter(load_model(model), "cpu")) as segmenter:
        for picture, classes in pictures:
            found = segmenter.segment(picture.rgb) == segmenter.classes.index(CLASSES[PAVEMENT])
            both, either = both + np.sum(found & (classes == PAVEMENT)), either + np.sum(found | (classes == PAVEMENT))
    return 100 * both / either


def main(first_seed=100):
    lawn, adapted = load_scenario("lawn"), SCRATCH / "adapted.onnx"
    with BagWriter(SCRATCH / "survey") as writer:
        for measurement, _ in drive(lawn.district, first_seed):
            writer.write(measurement, measurement.stamp_ns)
    folder, start_s = district_map(lawn.district, generate_district(lawn.district)), perf_counter()
    command = ["model", "adapt", SCRATCH / "survey", "--map", folder, "--model", "district", "-o", adapted]
    subprocess.run([sys.executable, "-m", "trundle", *command], check=True)
    print(f"Adapting took {perf_counter() - start_s:.0f} s.\n")
    days = [[each for each in drive(lawn.district, first_seed + k) if each[1] is not None][::8] for k in (1, 2, 3)]
    rows = []
    for title, model in (("district", "district"), ("adapted", str(adapted))):
        scenarios = [lawn.model_copy(update={"camera": SETTS, "seed": first_seed + k}) for k in range(DELIVERIES)]
        runs = [simulate("lawn", each, Settings().with_camera_model(model), SCRATCH / "run") for each in scenarios]
        ious = ", ".join(f"{pavement_iou(model, pictures):.0f}" for pictures in days)
        rows.append([title, ious, *(sum(run[key] for run in runs) for key in ("delivered", "left_walkable"))])
    table(["Model", "Sidewalk IoU on three other days", f"Delivered, of {DELIVERIES}", "Times off the pavement"], rows)


if __name__ == "__main__":
    main()
