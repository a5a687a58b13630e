"""A scenario as a Gazebo world: the district as meshes, the robot with its sensors, and people made of primitives."""

import math
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
import trimesh
from jinja2 import Environment, PackageLoader, StrictUndefined

from trundle.arrays import Floats
from trundle.files.atomic import replacing_folder
from trundle.files.documents import dump_document
from trundle.files.progress import Progress, quiet
from trundle.robot.footprint import shape_of
from trundle.settings import Settings
from trundle.sim.camera import CameraSpec
from trundle.sim.district import KERB_M, WORLD_ORIGIN
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.scene import Solid, flat
from trundle.sim.sensors import Receiver
from trundle.sim.survey import district_map
from trundle.sim.world import World

PERSON_LIFT_M = 0.03
"""People hover, so that no friction holds them back."""
_COLOURS = {
    "road": "0.25 0.25 0.27",
    "paving": "0.62 0.6 0.57",
    "foliage": "0.2 0.42 0.17",
    "lawn": "0.25 0.5 0.18",
    "roadway": "0.25 0.25 0.27",
    "building": "0.72 0.6 0.5",
    "tree": "0.35 0.25 0.15",
    "obstacle": "0.8 0.45 0.15",
}
_BODY_HEIGHTS_M = 0.08, 0.56
_UNTOUCHABLE = ("foliage", "lawn", "roadway")


def export_world(scenario: Scenario, settings: Settings, output: Path, progress: Progress = quiet) -> None:
    """Writes `world.sdf` with its meshes, the district's `map`, and the scenario and settings that they are for."""
    district = generate_district(scenario.district)
    world, parts = World(district, scenario, settings.robot), defaultdict[str, list[Floats]](list)
    for surface in district.surfaces:
        top_m = surface[..., 2].max()
        parts["road" if top_m <= 0 else "paving" if top_m <= KERB_M else "foliage"].append(surface)
    for solid in world.solids:
        parts[solid.name.replace(" ", "_")].append(solid.triangles())
    for kind, outline in world.patches:
        parts[kind].append(flat(outline, KERB_M + 0.002))
    with replacing_folder(output, "Gazebo world") as folder:
        body = shape_of(settings.robot)
        shell = Solid("robot", shapely.Polygon(body.corners), *_BODY_HEIGHTS_M)
        for name, meshes in (parts | {"robot": [shell.triangles()]}).items():
            triangles = np.vstack(meshes)
            # Gazebo draws, and its LiDAR sees, only the front of a triangle.
            both_sides = trimesh.triangles.to_kwargs(np.vstack([triangles, triangles[:, ::-1]]))
            trimesh.Trimesh(**both_sides, process=False).export(folder / f"{name}.stl")
        templates = Environment(
            loader=PackageLoader("trundle.sim"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        text = templates.get_template("world.sdf").render(
            meshes=[(name, _COLOURS.get(name, "0.3 0.35 0.5"), name not in _UNTOUCHABLE) for name in parts],
            origin=WORLD_ORIGIN,
            robot=settings.robot,
            body=body,
            asin=math.asin,
            start=_pose((*scenario.start[:2], KERB_M + 0.01, 0, 0, scenario.start[2])),
            lidar=scenario.lidar,
            camera=scenario.camera or CameraSpec(),
            antenna=_pose((*Receiver.ANTENNA_BASE, 0, 0, 0)),
            people=[
                (_pose((*walker.xy, KERB_M + PERSON_LIFT_M, 0, 0, 0)), walker.height_m) for walker in world.walkers
            ],
            pose=_pose,
            radians=math.radians,
        )
        (folder / "world.sdf").write_text(text, encoding="utf-8")
        (folder / "scenario.yaml").write_text(dump_document(scenario), encoding="utf-8")
        (folder / "config.yaml").write_text(dump_document(settings), encoding="utf-8")
        shutil.copytree(district_map(scenario.district, district, progress), folder / "map")


def _pose(values: tuple[float, ...]) -> str:
    return " ".join(f"{value:.5f}" for value in (*values[:3], *map(math.radians, values[3:])))
