import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from support.flatland import ROBOT
from trundle.errors import InputError
from trundle.geometry.plane import to_world
from trundle.perception.costmap import costmap_around, footprint_fits, footprint_gap_m
from trundle.robot.footprint import footprint_of, gap_m
from trundle.robot.kinematics import eased
from trundle.settings import load_settings

SHAPES = {
    "rear axle": ((0.75, 0.3), (-0.15, 0.3), (-0.15, -0.3), (0.75, -0.3)),
    "pointed": ((0.7, 0), (0.3, 0.3), (-0.3, 0.3), (-0.3, -0.3), (0.3, -0.3)),
    "notched": ((0.6, 0.5), (-0.2, 0.5), (-0.2, -0.2), (0.6, -0.2), (0.6, 0), (0.3, 0.15), (0.6, 0.3)),
    "long": ((1.8, 0.4), (-0.4, 0.4), (-0.4, -0.4), (1.8, -0.4)),
}


@pytest.mark.parametrize("corners", SHAPES.values(), ids=SHAPES)
def test_the_gap_to_any_polygon_agrees_with_exact_geometry(corners):
    rng, limits = np.random.default_rng(0), replace(ROBOT, footprint=corners).limits()
    costmap = costmap_around(np.zeros(2), 7.0, 0.05, rng.uniform(-5, 5, (40, 2)), limits)
    for x, y, yaw in rng.uniform(-3.5, 3.5, (500, 3)):
        outline, heading = shapely.Polygon(to_world((x, y, yaw), np.array(corners))), (math.cos(yaw), math.sin(yaw))
        dx, dy = rng.uniform(-1, 1, 2)
        exact_m = outline.exterior.distance(point := shapely.Point(x + dx, y + dy)) * (
            -1 if outline.contains(point) else 1
        )
        assert gap_m(footprint_of(corners), dx, dy, *heading, math.inf) == pytest.approx(exact_m)
        nearest_m = min(outline.distance(shapely.MultiPoint(costmap.points)), 0.38)
        assert max(footprint_gap_m(costmap, limits, x, y, *heading), 0) == pytest.approx(nearest_m, abs=0.05)
        assert footprint_fits(costmap, limits, x, y, *heading, 0.1) == (nearest_m > 0.1) or abs(nearest_m - 0.1) < 0.05


@pytest.mark.parametrize(
    "typed",
    [
        "[[0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3]]",
        '"[ [0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3] ]"',
        "'[[.75, .3], [-.15, .3], [-.15, -.3], [.75, -.3],]'",
        "[[0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3], [0.75, 0.3]]",
    ],
    ids=["plain", "quoted, as in Nav2", "quoted and loose", "closed"],
)
def test_a_footprint_is_read_as_people_type_it(tmp_path, typed):
    (tmp_path / "robot.yaml").write_text(f"robot:\n  footprint_m: {typed}\n")
    assert load_settings(tmp_path / "robot.yaml").robot.footprint_m == SHAPES["rear axle"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("footprint_m: [[750, 300], [-150, 300], [-150, -300]]", "in metres"),
        ("footprint_m: [[0.4, 0.3], [-0.3, -0.3], [-0.3, 0.3], [0.4, -0.3]]", "edges that cross"),
        ("footprint_m: [[1, 1], [2, 1], [2, 2]]", "hold the base frame"),
        ("footprint_m: [[0.4, 0.3], [-0.3, -0.3]]", "3 to 64 corners"),
        ("footprint_m: [0.4, 0.3, -0.3, 0.3]", "list of corners"),
        ("footprint_m: [[.nan, 0.3], [-0.3, 0.3], [0, -1]]", "in metres"),
        ("ackermann_wheelbase_m: 0.6", "min_turn_radius_m"),
    ],
)
def test_a_bad_chassis_is_named(tmp_path, keys, message):
    (tmp_path / "robot.yaml").write_text(f"robot:\n  {keys}\n")
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "robot.yaml")


@pytest.mark.parametrize(("start_mps", "target_mps"), [(0, 1.7), (1.7, 0), (1.0, 1.03), (4.1, 0.5), (0, -0.8)])
def test_ordinary_driving_reaches_a_speed_exactly_within_its_acceleration_and_jerk(start_mps, target_mps):
    speeds, accel = [start_mps] * 2, 0.0
    for _ in range(45):
        speed, accel = eased(ROBOT.limits(), float(speeds[-1]), accel, float(target_mps), 0.1)
        speeds.append(speed)
    assert speeds[-1] == pytest.approx(target_mps, abs=1e-9)
    assert np.ptp(speeds) == pytest.approx(abs(target_mps - start_mps))
    assert np.abs(np.diff(speeds)).max() <= 0.12 + 1e-9
    assert np.abs(np.diff(speeds, 2)).max() <= 0.03 + 1e-9
