"""The simulator itself: its sensors have the errors it claims, and its referee can fail a run."""

import math

import numpy as np
import pytest
import shapely

from support.worlds import GROUND, TOWN, Place, box, path
from trundle.geometry.poses import planar, transform_points
from trundle.sensors.measurements import Odometry
from trundle.settings import RobotSettings, Settings
from trundle.sim.base import Base
from trundle.sim.bodies import Body
from trundle.sim.delivery import simulate
from trundle.sim.district import WORLD_ORIGIN, DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.lidar import LidarSpec
from trundle.sim.scenario import Scenario
from trundle.sim.sensors import Receiver
from trundle.sim.world import World


def test_the_lidar_has_its_rays_noise_times_and_motion_distortion():
    room = Place(
        [GROUND], [box(6, -20, 7, 20, 30), box(-7, -20, -6, 20, 30), box(-7, 6, 7, 7, 30), box(-7, -7, 7, -6, 30)]
    )
    (scan,) = room.drive(path((0, 0, 0), (4.0, 0, 0.1)), LidarSpec(dropout=0)).scans
    points = transform_points(scan.T_base_lidar, scan.points_lidar)
    behind = (points[:, 0] < -5.8) & (np.abs(points[:, 1]) < 3) & (points[:, 2] > 0.3)
    assert len(points) == 32 * 1024
    assert np.ptp(points[behind, 0]) > 0.4
    assert np.std(points[behind, 0] + 4.0 * scan.times_s[behind]) == pytest.approx(0.02, abs=0.003)


def test_a_standing_lidar_has_new_noise_in_each_sweep_and_sees_people_come_and_go():
    def visitor(t, pose):
        return [Body("person", (3, 0, 0), np.zeros(2), 0.0, 0.5, 0.5, 1.7)] if 0.15 < t < 0.25 else []

    scans = Place([GROUND], []).drive(path((0, 0, 0), (0, 0, 0.3)), LidarSpec(dropout=0), bodies=visitor).scans
    tops_m = [transform_points(scan.T_base_lidar, scan.points_lidar)[:, 2].max() for scan in scans]
    assert [top_m > 1 for top_m in tops_m] == [False, True, False]
    assert not np.array_equal(scans[0].points_lidar, scans[2].points_lidar)


def test_odometry_drifts_and_gnss_jumps():
    drive = Place([GROUND], []).drive(path((0, 0, 0), (2.0, 0, 50)), every=10**6)
    x, y, _ = planar(drive.only(Odometry).measurements[-1].T_odom_base)
    assert 3 < math.dist((x, y), (100, 0)) < 15
    receiver = Receiver(np.random.default_rng(0))
    fixes = [receiver.measure(0, np.eye(4)) for _ in range(1000)]
    errors_m = np.hypot(*WORLD_ORIGIN.to_map(np.array([(fix.latitude_deg, fix.longitude_deg) for fix in fixes])).T)
    assert np.median(errors_m) < 3
    assert 0.02 < np.mean(errors_m > 8) < 0.2


def test_the_base_is_late_limited_and_stops_without_commands():
    base, speeds = Base(RobotSettings(), (0, 0, 0), 0.1), []
    base.command(0, 5.0, 0.0)
    for step in range(50):
        base.step(step * 20_000_000, 0.02)
        speeds.append(base.speed_mps)
    assert (speeds[4], speeds[9], speeds[-1]) == (0, pytest.approx(0.2), 0)


def blind_drive(seconds, speed_mps=1.5, **keys):
    scenario = Scenario.model_validate(
        {"district": TOWN, "goal": (0, 0), "people": 0, "traffic": 0, "parked_share": 0, "lidar": {"columns": 128}}
        | keys
    )
    world = World(generate_district(TOWN), scenario, RobotSettings())
    while world.time_s < seconds:
        world.base.command(world.now_ns, speed_mps, 0.0)
        list(world.sweep())
    return {(incident.kind, incident.what, incident.at_fault) for incident in world.referee.incidents}


def test_the_referee_sees_contact_kerbs_and_whose_doing_it_was():
    walker = {"path": [(11, 2.4), (4, 2.4)]}
    assert blind_drive(4, start=(6, 2.4, 0)) == set()
    assert blind_drive(4, start=(6, 2.4, 0), obstacles=[{"at": (9, 2.9)}]) == {("contact", "obstacle", True)}
    assert blind_drive(3, start=(6, 2.4, -90)) == {("off_walkable", "left the walkable area", True)}
    assert ("contact", "person", True) in blind_drive(4, start=(6, 2.4, 0), walkers=[walker])
    assert blind_drive(4, 0.0, start=(6, 2.4, 0), walkers=[walker]) == {("contact", "person", False)}


def test_crossing_without_looking_makes_drivers_brake_hard():
    x, y = next(way.points[0] for way in generate_district(TOWN).footways if way.kind == "crossing")
    kinds = [{kind for kind, *_ in blind_drive(7, start=(x, y, 0), traffic=350, seed=seed)} for seed in range(12)]
    assert sum("hard_braking" in each for each in kinds) >= 3


def test_a_seed_decides_the_district():
    outlines = [[solid.outline for solid in generate_district(DistrictSpec(seed=seed)).solids] for seed in (1, 1, 2)]
    assert outlines[0] == outlines[1] != outlines[2]
    assert {solid.name for solid in generate_district(TOWN).solids} >= {"building", "tree", "pole", "kerb"}


def test_a_delivery_in_a_district_from_openstreetmap(data, tmp_path):
    from benchmarks.routes import helsinki_delivery

    scenario = helsinki_delivery(data / "osm/helsinki.osm.pbf")
    summary = simulate("helsinki", scenario, Settings(), tmp_path / "run")
    assert (summary["delivered"], summary["at_fault_collisions"], summary["left_walkable"]) == (1, 0, 0)
    assert ",crossing," in (tmp_path / "run/commands.csv").read_text()
    assert shapely.contains_xy(generate_district(scenario.district).walkable, *scenario.goal)
