import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.arena import Rover
from support.flatland import NOTHING, ROBOT, drive, wall
from trundle import Command, Navigator, Robot
from trundle.errors import InputError
from trundle.planning.recoveries import Trail
from trundle.robot.kinematics import Motion
from trundle.safety.collision_monitor import View
from trundle.safety.guard import Guard
from trundle.safety.risks import Risks

CORRIDOR = np.vstack([wall((-2, 1.6), (20, 1.6)), wall((-2, -1.6), (20, -1.6))])


def assert_arrived(trip, goal, within_s):
    assert math.dist(trip.poses[-1][:2], goal) < 0.15
    assert trip.seconds < within_s
    assert trip.least_gap_m > 0.01
    assert trip.least_person_gap_m > 0.0


@pytest.mark.parametrize("delay_steps", [0, 1, 2])
def test_a_clear_stretch_needs_only_dwa_and_commands_stay_in_the_dynamic_window(delay_steps):
    trip = drive((12, 3), delay_steps=delay_steps)
    assert_arrived(trip, (12, 3), 11)
    assert {command.planner for command in trip.commands} == {"dwa"}
    velocities = np.array([(0, 0)] + [(command.speed, command.yaw_rate) for command in trip.commands])
    assert velocities[:, 0].max() == pytest.approx(1.5)
    assert delay_steps or (np.abs(np.diff(velocities, axis=0)) <= np.array([0.2, 0.4]) + 1e-6).all()


@pytest.mark.parametrize("delay_steps", [0, 1])
def test_an_unmapped_u_hands_over_to_a_search_where_dwa_alone_is_trapped(delay_steps):
    trap = wall((4, 1.5), (6, 1.5), (6, -1.5), (4, -1.5))
    trip = drive((10, 0), trap, delay_steps=delay_steps)
    assert_arrived(trip, (10, 0), 13)
    assert trip.causes[0] == ("astar", "obstacle on the way")
    assert trip.causes[-1] == ("dwa", "clear ahead")
    assert not drive((10, 0), trap, start=(4, 0, 0), only="dwa", limit_s=15).navigator.arrived


def test_a_dead_end_deeper_than_the_local_grid_is_left():
    trap = wall((1, 3), (15, 3), (15, -3), (1, -3))
    assert_arrived(drive((18, 0), trap, start=(11, 0, 0), limit_s=60), (18, 0), 45)


@pytest.mark.parametrize("goal", [(-0.3, 0), (0, 0.3), (-4, 0.1), (0.02, 0)])
def test_a_goal_behind_or_beside(goal):
    assert_arrived(drive(goal), goal, 8)


@pytest.mark.parametrize(
    "posts", [wall((-1, 0.395), (2, 0.395)), wall((0.47, -1), (0.47, 1))], ids=["beside", "in front"]
)
def test_a_start_3_cm_inside_the_margin_drives_out(posts):
    trip = drive((4, -2), posts, robot=replace(ROBOT, margin=0.1), view_deg=360)
    assert_arrived(trip, (4, -2), 20)
    assert trip.least_gap_m > 0.05


def test_the_true_rectangle_fits_a_gap_that_its_circle_does_not():
    gap = np.vstack([wall((3, -9), (3, -0.39)), wall((3, 0.39), (3, 9))])
    assert_arrived(drive((6, 1), gap, start=(0, -1, 0)), (6, 1), 9)


def test_walled_in_it_asks_for_help_by_name_and_goes_on_once_the_way_opens():
    room = wall((2, 0.6), (2, 2), (-2, 2), (-2, -2), (2, -2), (2, -0.6))
    shut = np.vstack([room, wall((2, -0.6), (2, 0.6))])
    trip = drive((6, 0), lambda t: shut if t < 15 else room, view_deg=360)
    assert ("stuck", "way_blocked") in trip.causes
    assert_arrived(trip, (6, 0), 26)


def test_wheels_that_do_not_move_escalate_to_a_search_then_backing_out_then_help():
    navigator = Navigator(ROBOT)
    navigator.go_to((5, 0))
    for step in range(190):
        command = navigator.step(step / 10, (0, 0, 0), (0, 0), NOTHING)
    modes = [switch.mode.value for switch in navigator.switches]
    assert modes[:3] == ["astar", "back_out", "astar"]
    assert (navigator.trouble, command.speed) == ("no_progress", 0)


def test_going_back_and_forth_is_noticed():
    navigator = Navigator(ROBOT)
    navigator.go_to((9, 0))
    for step in range(100):
        navigator.step(step / 10, (0.6 * math.sin(step / 5), 0, 0), (0, 0), NOTHING)
    assert navigator.switches[0].cause == "oscillation"


@pytest.mark.parametrize("meets_at_s", [2.4, 3.4, 4.4])
def test_someone_timed_to_meet_the_robot_is_given_room(meets_at_s):
    trip = drive((10, 0), people=lambda t: [(1.5 * meets_at_s - 0.5, 1.4 * (t - meets_at_s))])
    assert_arrived(trip, (10, 0), 11)
    assert trip.least_person_gap_m > 0.25


def test_people_far_ahead_call_for_informed_sampling_and_the_robot_passes_on_its_side():
    trip = drive((14, 0), people=lambda t: [(12 - 1.2 * t, 0.0)])
    assert_arrived(trip, (14, 0), 13)
    assert "informed" in {command.planner for command in trip.commands}
    assert trip.least_person_gap_m > 0.35
    assert min(pose[1] for pose in trip.poses) < -0.6


def test_two_who_walk_together_are_not_split():
    trip = drive((14, 0), people=lambda t: [(13 - t, 0.85), (13 - t, -0.85)])
    assert_arrived(trip, (14, 0), 15)
    meeting = min(range(len(trip.poses)), key=lambda k: abs(trip.poses[k][0] - (13 - k / 10)))
    assert abs(trip.poses[meeting][1]) > 1.2


def test_it_slows_where_it_must_pass_close_to_someone():
    trip = drive(
        (12, 0), np.vstack([wall((-2, 0.9), (14, 0.9)), wall((-2, -0.65), (14, -0.65))]), lambda t: [(6.0, 0.6)]
    )
    assert_arrived(trip, (12, 0), 14)
    assert max(c.speed for c, pose in zip(trip.commands, trip.poses, strict=True) if abs(pose[0] - 6) < 0.4) < 1.1


def test_it_waits_outside_a_narrow_place_for_someone_coming_through():
    passage = np.vstack(
        [CORRIDOR, wall((5, 1.6), (5, 0.55), (8, 0.55), (8, 1.6)), wall((5, -1.6), (5, -0.55), (8, -0.55), (8, -1.6))]
    )
    trip = drive((12, 0), passage, lambda t: [(10.5 - t, 0.0)])
    assert ("yield", "someone in a narrow place") in trip.causes
    assert_arrived(trip, (12, 0), 20)


@pytest.mark.parametrize(("half_width_m", "line_m"), [(1.5, 0.0), (2.0, -0.4), (2.0, 0.5)])
def test_for_a_fast_cyclist_head_on_it_pulls_aside_early_and_stands(half_width_m, line_m):
    sidewalk = np.vstack([wall((-2, y), (30, y)) for y in (half_width_m, -half_width_m)])
    trip = drive((16, 0), sidewalk, lambda t: [(48 - 6 * t, line_m)])
    assert_arrived(trip, (16, 0), 20)
    meeting = min(range(len(trip.poses)), key=lambda k: abs(trip.poses[k][0] - (48 - 0.6 * k)))
    assert [command.speed for command in trip.commands[meeting - 5 : meeting + 1]] == [0] * 6
    assert trip.least_person_gap_m > 0.25


def test_a_cyclist_beyond_the_kerb_costs_no_time():
    trip = drive((12, 0), CORRIDOR, lambda t: [(40 - 6 * t, 2.6)])
    assert_arrived(trip, (12, 0), 11)
    assert "yield" not in dict(trip.causes)


@pytest.mark.parametrize(
    ("walker_x_m", "ahead", "drives_on"),
    [(0.35, NOTHING, True), (0.35, wall((1.55, -1), (1.55, 1)), False), (1.2, NOTHING, False)],
    ids=["it gets past", "no room to stop beyond", "it does not get past"],
)
def test_the_guard_does_not_brake_into_the_way_of_someone_whom_the_robot_outruns(walker_x_m, ahead, drives_on):
    def speed_mps(movers):
        guard = Guard(ROBOT)
        guard.see(View(0, ahead, risks=Risks(movers=np.reshape(movers, (-1, 6)))))
        return guard.check(Command(1.5), 0, 0, Motion(0.0, (-0.15, 0, 0), (1.5, 0))).command.speed

    assert speed_mps([]) == 1.5
    assert (speed_mps([walker_x_m, -1.75, 0, 1.5, 0.3, 0.35]) == 1.5) == drives_on


def test_it_does_not_turn_on_the_spot_while_someone_walks_into_it():
    trip = drive((-5, 0), people=lambda t: [(0.0, 0.55 - 0.1 * t)], limit_s=2.5)
    assert max(abs(command.yaw_rate) for command in trip.commands[5:]) * ROBOT.shape.radius_m < 0.1


@pytest.mark.parametrize(("radius_m", "least_m"), [(1.0, 1.4), (math.nan, 0.6), (-1.0, 0.6), (1e9, 0.6)])
def test_someone_is_given_room_by_the_radius_that_is_reported_or_else_by_a_persons(radius_m, least_m):
    navigator, rover, nearest_m = Navigator(ROBOT), Rover(ROBOT, (0, 0, 0)), math.inf
    navigator.go_to((10, 0))
    for step in range(120):
        command = navigator.step(step / 10, rover.pose, rover.velocity, NOTHING, [(1, 5, 0, radius_m)])
        list(rover.drive(command.speed, command.yaw_rate))
        nearest_m = min(nearest_m, math.dist(rover.pose[:2], (5, 0)))
    assert navigator.arrived
    assert least_m < nearest_m < least_m + 0.75


def test_blind_brakes_and_an_empty_view_does_not():
    for obstacles, faster in ((None, False), ([], True), (np.full((5, 2), np.inf), True)):
        navigator = Navigator(ROBOT)
        navigator.go_to((10, 0))
        command = navigator.step(0.0, (0, 0, 0), (1.0, 0), obstacles)
        assert command.speed == pytest.approx(1.03 if faster else 0.8)


def test_it_has_the_robots_guard_which_notices_dead_encoders():
    navigator = Navigator(ROBOT)
    navigator.go_to((5, 0))
    commands = [navigator.step(step / 10, (0, 0, 0), (0, 0), NOTHING) for step in range(10)]
    assert (commands[3].speed > 0, commands[-1].speed, commands[-1].reason) == (True, 0, "odometry shows no motion")


def test_with_no_goal_or_no_valid_pose_it_stands():
    navigator = Navigator(ROBOT)
    assert navigator.step(0.0, (0, 0, 0), (0, 0), []).speed == 0
    navigator.go_to((5, 0))
    assert navigator.step(0.1, (math.nan, 0, 0), (0, 0), []).speed == 0


def test_speed_is_held_to_15_kmh_and_utm_coordinates_work():
    trip = drive(
        (388_136, 3_948_996),
        wall((388_120, 3_948_995), (388_120, 3_948_997)),
        start=(388_096, 3_948_996, 0),
        robot=replace(ROBOT, max_speed=9.0),
    )
    assert_arrived(trip, (388_136, 3_948_996), 16)
    assert max(command.speed for command in trip.commands) == pytest.approx(15 / 3.6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Robot(0.7, -1, 1, 1, 1, 1), "Robot.width"),
        (lambda: Robot(0.7, 0.5, 1, 1, 1, 1, field_of_view=270), "radians"),
        (lambda: Navigator(ROBOT).go_to((1, 2, 3)), r"give \(x, y\)"),
        (lambda: Navigator(ROBOT).step(0, (0, 0, 0), (0, 0), np.ones((4, 3))), r"\(N, 2\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("rough", [False, True])
def test_some_barn_worlds(data, rough):
    from benchmarks import barn

    assert [barn.run(index, rough=rough)[0] for index in (0, 96, 150, 288, 299)] == ["arrived"] * 5


def test_a_scan_that_is_all_nan_is_blind():
    navigator = Navigator(ROBOT)
    navigator.go_to((10, 0))
    command = navigator.step(0.0, (0, 0, 0), (1.0, 0), np.full((5, 2), np.nan))
    assert (command.speed, command.reason) == (pytest.approx(0.8), "blind")


@pytest.mark.parametrize("ids", [[7, 7], [math.nan, math.nan]], ids=["one id", "none"])
def test_people_are_avoided_whatever_their_ids(ids):
    trip = drive((12, 0), people=lambda t: [(4.0, 0.0), (14 - t, 0.1)], ids=ids)
    assert_arrived(trip, (12, 0), 16)
    assert trip.least_person_gap_m > 0.2


@pytest.mark.parametrize("velocity", [(5000, 0), (0, -5000), (math.inf, 0)])
def test_an_absurd_velocity_stops_the_robot_by_name(velocity):
    navigator = Navigator(ROBOT)
    navigator.go_to((10, 0))
    command = navigator.step(0.0, (0, 0, 0), velocity, [(3, 0)])
    assert (command.speed, command.yaw_rate, command.reason) == (0, 0, "invalid odometry")


def test_after_turning_away_from_its_trail_the_robot_can_still_back_off_a_little_but_not_on_and_on():
    trail = Trail()
    for y in np.arange(0, 1.01, 0.125):
        trail.extend(np.array([0.0, y]))
    assert trail.way_back((0, 1, math.pi / 2)) == pytest.approx((0, 0.25))
    assert trail.way_back((0, 1, math.pi)) == pytest.approx((0.2, 1))
    assert trail.way_back((0.15, 1, math.pi)) is None


def test_a_corner_may_hide_someone_once_there_are_people_at_all():
    van = wall((3, -0.8), (7, -0.8), (7, -2.5), (3, -2.5), (3, -0.8))
    alone, among = (drive((12, 0), van, people).commands for people in (None, lambda t: np.empty((0, 2))))
    assert ["blind corner" in {each.reason for each in commands} for commands in (alone, among)] == [False, True]


@pytest.mark.parametrize("side", [1, -1])
def test_it_gets_out_of_the_way_of_someone_beside_it_who_turns_into_it(side):
    def walker(t):
        return [(0.1 + min(t, 3.0) * 1.2 + max(t - 3.0, 0.0) * 0.9 - 0.2, side * (1.0 - 0.7 * max(t - 3.0, 0.0)))]

    trip = drive((12, 0), people=walker, robot=replace(ROBOT, max_speed=1.2), view_deg=360)
    assert_arrived(trip, (12, 0), 18)
    assert trip.least_person_gap_m > 0
