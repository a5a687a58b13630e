"""The robot file's body as a URDF, for a viewer. It has one link, so nothing need publish joints."""

import math
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings

_CLEARANCE_M, _BODY_SHARE, _SLICE_M = 0.05, 0.55, 0.05
_BODY, _DARK, _LAMP = "0.92 0.93 0.95 1", "0.15 0.17 0.2 1", "1 0.65 0 1"


def urdf_of(robot: RobotSettings, base_frame: str, lidar_base: Floats | None = None) -> str:
    """URDF has no prism, so the footprint is built of boxes, in slices from back to front."""
    root = Element("robot", name="trundle")
    link, outline = SubElement(root, "link", name=base_frame), shapely.Polygon(shape_of(robot).corners)
    rear_m, _, front_m, _ = outline.bounds
    floor_m, height_m = _CLEARANCE_M - robot.base_height_m, _BODY_SHARE * robot.height_m
    slices = 1 if math.isclose(outline.area, outline.envelope.area) else math.ceil((front_m - rear_m) / _SLICE_M)
    for x in rear_m + (np.arange(slices) + 0.5) * (length_m := (front_m - rear_m) / slices):
        _, right_m, _, left_m = outline.intersection(shapely.LineString([(x, -9), (x, 9)])).bounds
        _box(link, (x, (left_m + right_m) / 2, floor_m + height_m / 2), (length_m, left_m - right_m, height_m), _BODY)
    _box(link, (front_m, 0.0, floor_m + 0.8 * height_m), (0.02, 0.2, 0.05), _LAMP)
    if lidar_base is not None:
        x, y, z = lidar_base.tolist()
        _box(link, (x, y, (z + floor_m) / 2), (0.03, 0.03, abs(z - floor_m)), _DARK)
        _box(link, (x, y, z), (0.1, 0.1, 0.08), _DARK)
    return tostring(root, "unicode")


def _box(link: Element, centre_m: tuple[float, ...], size_m: tuple[float, ...], rgba: str) -> None:
    visual = SubElement(link, "visual")
    SubElement(visual, "origin", xyz=" ".join(f"{each:.3f}" for each in centre_m))
    SubElement(SubElement(visual, "geometry"), "box", size=" ".join(f"{each:.3f}" for each in size_m))
    SubElement(SubElement(visual, "material", name=rgba.replace(" ", "_")), "color", rgba=rgba)
