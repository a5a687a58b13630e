"""A scenario as a Gazebo world: the district as meshes, the robot with its sensors, and primitives that move."""

import logging
import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely
import trimesh
from jinja2 import Environment, PackageLoader, StrictUndefined

from trundle.arrays import Floats
from trundle.files.atomic import replacing_folder
from trundle.files.documents import dump_document
from trundle.files.progress import Progress, quiet
from trundle.messages.roles import KEYS, SHARED_TOPICS
from trundle.robot.footprint import shape_of
from trundle.settings import Settings
from trundle.sim.camera import CameraSpec
from trundle.sim.district import KERB_M, WORLD_ORIGIN
from trundle.sim.near_field import BODY_HEIGHTS_M, DepthCameraSpec, Mount, Rig
from trundle.sim.puppets import Puppets
from trundle.sim.rehearsal import district_of
from trundle.sim.robots_map import robots_map
from trundle.sim.scenario import Scenario
from trundle.sim.scene import Solid, flat
from trundle.sim.sensors import Receiver
from trundle.sim.terrain import dug, paved
from trundle.sim.world import World

_log = logging.getLogger(__name__)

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
_SHELL_INSET_M = 0.03
"""Gazebo's depth noise goes sideways too, and would put returns from the body's edge outside the footprint."""
_NOT_EXPORTED = ("things", "driveways", "puddles", "grip", "kidnaps", "faults")
_RIG_FIELDS = {"lidar": "lidars", "depth": "depth_cameras", "laser": "laser_scans", "range": "ranges"}
_UNTOUCHABLE = ("scanned", "foliage", "lawn", "roadway")


def export_world(scenario: Scenario, settings: Settings, output: Path, progress: Progress = quiet) -> None:
    """Writes `world.sdf` with its meshes, the district's `map`, and the scenario and settings that they are for."""
    if left_out := [key for key in _NOT_EXPORTED if getattr(scenario, key) != Scenario.model_fields[key].default]:
        _log.warning("The Gazebo world is without the scenario's %s.", ", ".join(left_out))
    district = district_of(scenario, settings.robot)
    world, parts = World(district, scenario, settings.robot), defaultdict[str, list[Floats]](list)
    for surface in dug(district.surfaces, scenario.holes):
        top_m = surface[..., 2].max()
        kind = "road" if top_m <= 0 else "paving" if top_m <= KERB_M else "foliage"
        parts["paving" if district.scanned else kind].append(surface)
    if district.scanned:
        parts["scanned"].append(district.scanned.triangles)
    for paving in scenario.paving:
        parts["paving"].append(paved(paving))
    for solid in world.solids:
        parts[solid.name.replace(" ", "_")].append(world.standing(solid))
    for kind, outline in world.patches:
        parts[kind].append(flat(outline, KERB_M + 0.002))
    with replacing_folder(output, "Gazebo world") as folder:
        body = shape_of(settings.robot)
        outline = shapely.Polygon(body.corners)
        seen = outline.buffer(-min(_SHELL_INSET_M, outline.area / outline.length), join_style="mitre")
        robot = {
            name: [Solid(name, piece, *BODY_HEIGHTS_M).triangles() for piece in shapely.get_parts(shape)]
            for name, shape in (("robot", outline), ("shell", seen))
        }
        for name, meshes in (parts | robot).items():
            triangles = np.vstack(meshes)
            # Gazebo draws, and its LiDAR sees, only the front of a triangle.
            both_sides = trimesh.triangles.to_kwargs(np.vstack([triangles, triangles[:, ::-1]]))
            trimesh.Trimesh(**both_sides, process=False).export(folder / f"{name}.stl")
        templates = Environment(
            loader=PackageLoader("trundle.sim"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        text = templates.get_template("world.sdf").render(
            meshes=[(name, _COLOURS.get(name, "0.3 0.35 0.5"), name not in _UNTOUCHABLE) for name in parts],
            origin=district.origin or WORLD_ORIGIN,
            robot=settings.robot,
            body=body,
            asin=math.asin,
            start=_pose((*scenario.start[:2], _lift_m(world, scenario.start) + 0.01, 0, 0, scenario.start[2])),
            lidar=scenario.lidar,
            rig=world.rig,
            frames=_framed,
            square_rows=_square_rows,
            camera=scenario.camera or CameraSpec(),
            antenna=_pose((*Receiver.ANTENNA_BASE, 0, 0, 0)),
            people=[
                (_pose((*walker.xy, _lift_m(world, walker.xy.tolist()) + PERSON_LIFT_M, 0, 0, 0)), walker.height_m)
                for walker in world.walkers
            ],
            traffic=(puppets := Puppets(scenario, world.lowest_ground_m)).models,
            under_m=puppets.under_m,
            pose=_pose,
            radians=math.radians,
        )
        (folder / "world.sdf").write_text(text, encoding="utf-8")
        (folder / "scenario.yaml").write_text(dump_document(scenario), encoding="utf-8")
        (folder / "config.yaml").write_text(dump_document(_with_topics(settings, world.rig)), encoding="utf-8")
        with TemporaryDirectory() as scratch:
            shutil.copytree(robots_map(scenario, district, Path(scratch), progress).folder, folder / "map")


def _lift_m(world: World, place: Sequence[float]) -> float:
    return world.ground_m(place) if world.scenario.map else KERB_M


def near_field_mounts(rig: Rig) -> dict[str, Mount]:
    """By frame."""
    return {frame: spec.mount for kind in _RIG_FIELDS for frame, spec in _framed(rig, kind)}


def _framed(rig: Rig, kind: str) -> list[tuple[str, Any]]:
    return [(f"{kind}{index}", spec) for index, spec in enumerate(getattr(rig, _RIG_FIELDS[kind]))]


def _square_rows(camera: DepthCameraSpec) -> int:
    """Gazebo's pixels are square, so the rows set the field of view from top to bottom."""
    across, down = np.tan(np.radians(camera.field_of_view_deg) / 2)
    return max(round(camera.width * down / across), 2)


def _with_topics(settings: Settings, rig: Rig) -> Settings:
    """Sensors of a kind share a topic, so that one list for ros_gz_bridge serves every robot."""
    topics = {KEYS[kind]: (SHARED_TOPICS[kind],) * bool(_framed(rig, kind)) for kind in _RIG_FIELDS}
    bumper = SHARED_TOPICS["bumper"] if rig.bumper else None
    return settings.with_values("sensors", **topics, depth_image_topics=(), bumper_topic=bumper)


def _pose(values: tuple[float, ...]) -> str:
    return " ".join(f"{value:.5f}" for value in (*values[:3], *map(math.radians, values[3:])))
