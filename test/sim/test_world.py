"""The simulator itself: its sensors have the errors it claims, and its referee can fail a run."""

import math

import numpy as np
import pytest
import shapely

from support.worlds import GROUND, TOWN, Place, box, path
from trundle.errors import InputError
from trundle.files.documents import dump_document, load_document, validate
from trundle.geometry.poses import planar, transform_points
from trundle.mission.status import Status
from trundle.robot import reasons
from trundle.robot.footprint import covers, shape_of
from trundle.sensors.measurements import Bump, Cloud, Echo, Imu, Odometry
from trundle.settings import RobotSettings, Settings
from trundle.sim.base import Base
from trundle.sim.bodies import Body
from trundle.sim.delivery import simulate
from trundle.sim.district import KERB_M, WORLD_ORIGIN, DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.lidar import LidarSpec
from trundle.sim.remote_operator import RemoteOperator
from trundle.sim.scenario import Scenario
from trundle.sim.sensors import Receiver
from trundle.sim.world import World

DISTRICT = generate_district(TOWN)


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


def make_world(robot=None, **keys):
    quiet = {"people": 0, "traffic": 0, "parked_share": 0, "lidar": {"columns": 128}}
    scenario = Scenario.model_validate({"district": TOWN, "start": (6, 2.4, 0), "goal": (0, 0)} | quiet | keys)
    return World(DISTRICT, scenario, robot or RobotSettings())


def push(world, seconds, speed_mps=1.5, yaw_rate_radps=0.0):
    """Gives all that was measured."""
    measurements = []
    for _ in range(round(10 * seconds)):
        world.base.command(world.now_ns, speed_mps, yaw_rate_radps)
        measurements += world.sweep()
    return measurements


def incidents(world):
    return {(incident.kind, incident.what, incident.at_fault) for incident in world.referee.incidents}


def blind_drive(seconds, speed_mps=1.5, **keys):
    push(world := make_world(**keys), seconds, speed_mps)
    return incidents(world)


def look(**keys):
    """One sweep with no noise: the LiDAR's points, with heights from the sidewalk, and the echoes' ranges."""
    *others, scan = (world := make_world(lidar={"noise_m": 0, "dropout": 0}, **keys)).sweep()
    points = transform_points(world.T_world_base @ scan.T_base_lidar, scan.points_lidar) - [0, 0, KERB_M]
    return points, [each.range_m for each in others if isinstance(each, Echo)]


def heights_in(points, x0, y0, x1, y1):
    return points[shapely.contains_xy(shapely.box(x0, y0, x1, y1), *points[:, :2].T), 2]


def test_the_referee_sees_contact_kerbs_and_whose_doing_it_was():
    walker = {"path": [(11, 2.4), (4, 2.4)]}
    assert blind_drive(4, start=(6, 2.4, 0)) == set()
    assert blind_drive(4, start=(6, 2.4, 0), obstacles=[{"at": (9, 2.9)}]) == {("contact", "obstacle", True)}
    assert blind_drive(3, start=(6, 2.4, -90)) == {
        ("off_walkable", "left the walkable area", True),
        ("fall", "off a kerb", True),
    }
    assert ("contact", "person", True) in blind_drive(4, start=(6, 2.4, 0), walkers=[walker])
    assert blind_drive(4, 0.0, start=(6, 2.4, 0), walkers=[walker]) == {("contact", "person", False)}


def test_a_contact_is_at_fault_from_behind_while_turning_on_a_road_and_once_the_robot_drives_on():
    def dog(at, to):
        return [{"kind": "dog", "at": at, "script": [{"to": to, "speed_mps": 3}]}]

    assert blind_drive(3, 0.5, things=dog((3, 2.4), (12, 2.4))) == {("contact", "dog", True)}
    push(world := make_world(things=[{"kind": "dog", "at": (6, 2.81)}]), 1, 0.0, 1.0)
    assert ("contact", "dog", True) in incidents(world)
    push(world := make_world(start=(47, 8, 0), things=dog((47, 5), (47, 11))), 2, 0.0)
    assert incidents(world) == {("contact", "dog", True)}
    assert world.referee.road_s == pytest.approx(2.0)
    push(world := make_world(things=dog((9, 2.4), (6.5, 2.4))), 2, 0.0)
    assert incidents(world) == {("contact", "dog", False)}
    push(world, 1)
    assert ("contact", "dog", True) in incidents(world)
    push(world := make_world(things=[{"kind": "dog", "at": (6.9, 2.4)}]), 1, 0.5)
    push(world, 2, 0.0)
    assert (world.referee.touching, len(world.referee.incidents)) == (True, 1)


@pytest.mark.parametrize(
    ("gap_m", "speed_mps", "misses", "close_mps"),
    [(0.2, 1.5, 1, 1.5), (0.2, 0.9, 0, 0.9), (0.05, 0.9, 1, 0.9), (0.4, 1.5, 0, 0.0), (-0.1, 1.5, 0, 1.5)],
)
def test_near_misses_and_the_speed_beside_a_child(gap_m, speed_mps, misses, close_mps):
    push(world := make_world(things=[{"kind": "child", "at": (8, 2.4 + 0.275 + 0.15 + gap_m)}]), 4, speed_mps)
    assert (len(world.referee.near_misses), world.referee.close_speed_mps) == (misses, pytest.approx(close_mps))


@pytest.mark.parametrize(
    "robot",
    [
        RobotSettings(),
        RobotSettings(length_m=2.4, width_m=1.0),
        RobotSettings(footprint_m=((0.9, 0.0), (0.6, 0.35), (-0.2, 0.35), (-0.2, -0.35), (0.6, -0.35))),
    ],
)
def test_the_depth_cameras_see_the_ground_all_round_any_chassis_and_none_under_it(robot):
    clouds = [each for each in make_world(robot).sweep() if isinstance(each, Cloud)]
    points = np.vstack([transform_points(each.T_base_sensor, each.points_sensor) for each in clouds])
    ground = points[np.abs(points[:, 2]) < 0.05]
    assert not covers(shape_of(robot), ground, -0.05).any()
    seen = shapely.multipoints(ground[:, :2])
    for margin_m in (0.1, 0.5, 1.0):
        ring = shapely.Polygon(shape_of(robot).corners).buffer(margin_m).exterior.segmentize(0.05)
        assert shapely.distance(seen, shapely.points(ring.coords)).max() < 0.15


def test_the_shell_blocks_further_lidars_and_laser_scanners():
    rear = (-0.36, 0, 0.3, 0, 0, 180)
    near_field = {"depth_cameras": [], "lidars": [{"mount": rear}], "laser_scans": [{"mount": rear}]}
    *others, scan = make_world(near_field=near_field).sweep()
    (laser,) = (each for each in others if isinstance(each, Cloud))
    assert laser.planar
    assert len(scan.points_lidar) == sum(len(part.points_lidar) for part in scan.parts)
    for T, points in (
        (laser.T_base_sensor, laser.points_sensor),
        (scan.parts[1].T_base_lidar, scan.parts[1].points_lidar),
    ):
        x, y, _ = transform_points(T, points).T
        assert (x < -1).any()
        assert not ((x > 0) & (np.abs(y) < 1)).any()


def test_null_means_the_lidar_alone_in_a_file_too(tmp_path):
    (tmp_path / "alone.yaml").write_text(dump_document(make_world(near_field=None).scenario))
    world = World(DISTRICT, load_document(tmp_path / "alone.yaml", Scenario, "scenario"), RobotSettings())
    assert not [each for each in world.sweep() if isinstance(each, Cloud | Echo | Bump)]


def test_glass_is_heard_but_not_seen_and_stops_the_robot_with_its_bumper_pressed():
    pane = [{"at": (9, 2.4), "size_m": (0.02, 2, 2), "glass": True}]
    points, echoes_m = look(obstacles=pane)
    assert np.abs(heights_in(points, 8, 1.5, 12, 3.3)).max() < 0.01
    assert echoes_m == pytest.approx([2.64] * 3, abs=0.04)
    assert look()[1] == [math.inf] * 3
    world = make_world(obstacles=pane)
    bumps = [each for each in push(world, 4) if isinstance(each, Bump)]
    assert (bumps[0].pressed, bumps[-1].pressed) == (False, True)
    assert world.base.pose[0] == pytest.approx(8.66, abs=0.03)
    assert not [each for each in push(world, 1, -0.5) if isinstance(each, Bump)][-1].pressed


def test_a_bar_is_touched_only_if_it_is_lower_than_the_robot():
    bars = [[{"at": (8, 2.4), "size_m": (0.05, 3, 0.1), "bottom_m": bottom_m}] for bottom_m in (0.7, 1.3)]
    assert [blind_drive(3, obstacles=bar) for bar in bars] == [{("contact", "obstacle", True)}, set()]
    heights_m = heights_in(look(obstacles=bars[0])[0], 7.9, 1, 8.1, 3.8)
    assert 0.69 < heights_m[heights_m > 0.01].min() < heights_m.max() < 0.81


def test_holes_are_seen_to_their_depth_and_fallen_into():
    stairs = [{"at": (9, 2.4), "size_m": (2, 2), "depth_m": 0.3, "steps": 3}]
    points = look(holes=stairs)[0]
    assert {-0.1, -0.2, -0.3} <= set(heights_in(points, 8.05, 1.5, 9.95, 3.3).round(3).tolist())
    assert np.abs(heights_in(points, 10.01, 1.5, 12, 3.3)).max() < 0.01
    assert blind_drive(3, holes=stairs) == {("fall", "into a hole", True)}
    assert blind_drive(3, start=(6, 1.1, 0), holes=stairs) == set()


def test_a_puddle_gives_no_returns_and_wet_ground_gives_some_from_below():
    water = {"at": (9, 2.4), "size_m": (3, 4)}
    assert not len(heights_in(look(puddles=[water])[0], 7.6, 0.5, 10.4, 4.3))
    assert (look()[0][:, 2] < -0.2).sum() == 0
    assert (look(puddles=[water | {"lost": 0, "mirrored": 0.5}])[0][:, 2] < -0.2).sum() > 100


def test_rough_paving_pitches_the_robot_and_its_imu():
    world, pitches_rad, turned_rad = make_world(paving=[{"at": (10, 2.4), "size_m": (6, 4), "pitch_deg": 3}]), [], [0.0]
    for _ in range(50):
        rates = [each.angular_velocity_radps[1] for each in push(world, 0.1) if isinstance(each, Imu)]
        pitches_rad.append(-world.T_world_base[2, 0])
        turned_rad.append(turned_rad[-1] + 0.02 * sum(rates))
    assert math.degrees(np.ptp(pitches_rad)) == pytest.approx(6, abs=0.8)
    assert np.diff(turned_rad)[1:] == pytest.approx(np.diff(pitches_rad), abs=0.005)
    assert incidents(world) == set()


def test_poor_grip_lengthens_the_stop_and_not_the_start():
    driven_m = []
    for share in (1.0, 0.5):
        push(world := make_world(grip={"braking": share}), 1.5, 2.0)
        driven_m.append(world.referee.distance_m)
        push(world, 3, 0.0)
        driven_m.append(world.referee.distance_m - driven_m[-1])
    assert driven_m[0] == driven_m[2]
    assert driven_m[3] - driven_m[1] == pytest.approx(1.0, abs=0.02)


def test_a_script_waits_for_a_stop_sets_a_box_down_and_leaves():
    when = {"robot_drove_m": 1, "robot_stood_s": 1}
    script = [{"when": when, "do": "appear"}, {"to_robot": (1, 0.5)}, {"set_down_m": (0.3, 0.3, 0.2)}]
    script.append({"when": {"after_s": 1}, "do": "leave"})
    world = make_world(things=[{"kind": "person", "at": (8.5, 4), "yaw_deg": -90, "script": script}])
    for seconds, speed_mps, kinds in ((2, 0, []), (1, 1.5, []), (2, 0, ["person"]), (1, 0, ["person", "box"])):
        push(world, seconds, speed_mps)
        assert [actor.body.kind for actor in world.actors if actor.body] == kinds
    push(world, 1, 0.0)
    (box,) = (actor.body for actor in world.actors if actor.body)
    assert box.pose[:2] == pytest.approx((world.base.pose[0] + 1, 2.5), abs=0.05)


@pytest.mark.parametrize(("speed_mps", "braking"), [(1.7, 1.0), (4.17, 1.0), (4.17, 0.5)])
def test_a_robot_that_brakes_in_time_stops_short_of_a_door_that_opens_at_the_last_moment(speed_mps, braking):
    swing = {"when": {"robot_spare_m": 0.1}, "swing_deg": 90, "speed_mps": 2}
    door = {"kind": "door", "at": (24, 3), "yaw_deg": 180, "script": [swing]}
    world = make_world(things=[door], grip={"braking": braking})
    while not world.actors[0].body.velocity_mps.any():
        push(world, 0.1, speed_mps)
    push(world, 0.3, speed_mps)
    push(world, 5, 0.0)
    assert 22.2 < world.base.pose[0] + 0.35 < 23.3
    assert incidents(world) == set()
    push(world, 2)
    assert incidents(world) == {("contact", "door", True)}


def test_a_car_leaves_a_driveway_across_the_sidewalk():
    driveway = {"at": (21, 4.6), "yaw_deg": -90, "wall_height_m": 2}
    assert blind_drive(5, start=(15, 2.4, 0), driveways=[driveway]) == {("contact", "car", True)}


def test_a_plant_sways_where_it_stands():
    world, middles_m = make_world(lidar={"noise_m": 0}, things=[{"kind": "plant", "at": (9, 2.4), "sway_m": 0.2}]), []
    for _ in range(25):
        *_, scan = world.sweep()
        points = transform_points(scan.T_base_lidar, scan.points_lidar)
        middles_m.append(points[(np.hypot(points[:, 0] - 3, points[:, 1]) < 1) & (points[:, 2] > 0.6), 0].mean())
    assert 0.2 < np.ptp(middles_m) < 0.5


def test_the_heedless_walk_into_a_robot_that_moves_and_round_one_that_stands():
    def crowd(speed_mps, **keys):
        return blind_drive(12, speed_mps, people=150, child_share=0.3, dog_share=0.3, seed=2, **keys)

    assert crowd(0.0, heedless_share=1) == set()
    assert crowd(0.3) == set()
    assert {what for _, what, _ in crowd(0.3, heedless_share=1)} == {"person", "child", "dog"}


class Listener:
    """In place of the stack: it asks until it is answered."""

    status, reason = Status(), reasons.NEEDS_CONFIRMATION

    def permit_crossing(self):
        pass

    def confirm_clear(self):
        self.reason = ""


@pytest.mark.parametrize(
    ("keys", "done"),
    [
        ({}, [(1, "confirmed")]),
        ({"things": [{"kind": "person", "at": (7, 2.4)}, {"kind": "dog", "at": (9, 2.4)}]}, [(1, "confirmed")]),
        ({"obstacles": [{"at": (7, 2.4), "size_m": (0.3, 0.3, 0.1)}]}, [(6, "carried"), (7, "confirmed")]),
        ({"things": [{"kind": "dog", "at": (5, 2.4), "lying": True}]}, [(6, "got"), (7, "confirmed")]),
        ({"walkers": [{"path": [(7, 2.4)], "action": "fallen", "yaw_deg": 90}]}, [(6, "got"), (7, "confirmed")]),
        ({"holes": [{"at": (7.5, 2.4), "size_m": (0.6, 0.6)}]}, []),
    ],
)
def test_the_operator_vouches_only_for_what_is_true(keys, done):
    operator = RemoteOperator(world := make_world(near_field=None, **keys), stack := Listener())
    for _ in range(90):
        push(world, 0.1, 0.0)
        operator.attend(stack.reason)
    assert [(round(each.time_s), each.what.split()[0]) for each in world.referee.interventions] == done
    push(world, 0.0 if "holes" in keys or len(done) == 1 else 2.0)
    assert incidents(world) == set()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"things": [{"kind": "dog", "at": (1, 1), "script": [{"to": (2, 2), "do": "lie"}]}]}, "several steps"),
        ({"puddles": [{"at": (1, 1), "size_m": (1, 1), "mirrored": 0.5}]}, "add up to 1"),
        ({"near_field": {"ranges": [{"mount": (0, 0, 1, 0, 0, 0), "range_m": (3, 1)}]}}, "the nearest"),
        ({"holes": [{"at": (1, 1), "size_m": (1, 1), "depht_m": 1}]}, "holes.depth_m"),
    ],
)
def test_a_bad_key_is_explained(keys, message):
    with pytest.raises(InputError, match=message):
        validate({"district": "demo", "start": (6, 2.4, 0), "goal": (9, 2.4)} | keys, Scenario, "scenario")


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
