"""Starting cold, being carried off, and places that give little or misleading evidence."""

import math
import shutil

import numpy as np
import pytest

from support.worlds import GROUND, Place, box, clutter, localize, path, scratch
from trundle.geometry.poses import from_xyz_rpy
from trundle.maps.places import WEAK_SUPPORT, read_places
from trundle.maps.store import MapStore, tile_name
from trundle.sensors.measurements import Imu, Odometry, Scan
from trundle.sim.lidar import LidarSpec
from trundle.sim.scene import quad

NO_GNSS = (Scan, Odometry, Imu)


@pytest.mark.parametrize("gnss", [True, False])
def test_a_cold_start_finds_itself_while_moving(town, gnss):
    drive = town.drive(path((60, 2.4, 0), (1.7, 0.0, 2.0)))
    run = localize(drive if gnss else drive.only(*NO_GNSS), town.store, hint=None)
    assert run.states[0] == "lost"
    assert run.states[10:] == ["tracking"] * 10
    assert run.worst_claim_m < 0.1


def test_a_slow_answer_is_carried_forward_by_odometry(town):
    run = localize(town.drive(path((60, 2.4, 0), (1.7, 0.0, 6.0))), town.store, hint=None, search_factor=20)
    assert run.states[:20] == ["lost"] * 20
    assert run.states[-1] == "tracking"
    assert run.worst_claim_m < 0.1


@pytest.mark.parametrize("lidar", [None, LidarSpec(field_of_view_deg=180)], ids=["360", "180"])
@pytest.mark.parametrize("to", [(36, 2.4, 0), (11, 2.4, 0), (70, 2.4, 0), (2.4, 20, 1.57)], ids=str)
def test_a_kidnap_is_never_tracked_wrongly_and_is_mended_within_10_scans(town, to, lidar):
    run = localize(town.drive(path((6, 2.4, 0), (1.0, 0, 1.0)) + path(to, (0.5, 0, 1.6)), lidar), town.store)
    assert run.worst_claim_m < 0.1
    assert run.states[9] == run.states[20] == "tracking"


@pytest.mark.parametrize("hint", [(14, 2.4, 0), (66, 2.4, 0), (6, 2.4, math.pi), (900, 900, 0)], ids=str)
def test_a_wrong_hint_is_not_believed(town, hint):
    run = localize(town.drive(path((6, 2.4, 0), (1.0, 0, 2.0))), town.store, from_xyz_rpy(*hint[:2], yaw=hint[2]))
    assert run.worst_claim_m < 0.1
    assert run.states[-1] == "tracking"


def test_a_hint_at_the_wrong_height_is_mended(town):
    run = localize(town.drive(path((6, 2.4, 0), (0.0, 0, 1.0))).only(*NO_GNSS), town.store, from_xyz_rpy(6, 2.4, 30))
    assert run.errors_m[-1] < 0.05


def test_in_the_wrong_map_it_stays_lost_and_asks_for_help(town):
    elsewhere = Place([GROUND], clutter(1, (-30, 40), (4, 30), 40) + clutter(2, (-30, 40), (-30, -6), 40))
    run = localize(elsewhere.drive(path((0, 0, 0), (1.0, 0, 8.0)), every=4), town.store, from_xyz_rpy(6, 2.4))
    assert set(run.states) == {"lost"}
    assert run.estimates[-1].reason == "needs help: not_in_map"


@pytest.fixture(scope="module")
def twins():
    """Two walled yards, alike in every part, 100 m apart."""
    yard = [*clutter(4, (-14, 10), (3, 10), 10), *clutter(5, (-14, 10), (-14, -7), 10)]
    yard += [box(-16, -16, 16, -15, 12), box(-16, 15, 16, 16, 12), box(-16, -16, -15, 16, 12), box(15, -16, 16, 16, 12)]
    place = Place([GROUND], yard + [part + np.array([100.0, 0, 0]) for part in yard])
    return place, place.map(path((-10, 0, 0), (2, 0, 10)) + path((90, 0, 0), (2, 0, 10)), scratch())


def test_between_two_identical_blocks_it_waits_for_gnss(twins):
    place, store = twins
    drive = place.drive(path((100, -1, 0.5), (0.2, 0, 5.0)), every=3)
    guessing = localize(drive.only(*NO_GNSS), store, hint=None)
    assert set(guessing.states) == {"lost"}
    assert guessing.estimates[-1].reason == "needs help: ambiguous_place"
    assert localize(drive, store, hint=None).errors_m[-1] < 0.05


def test_gnss_overrules_a_hint_or_a_kidnap_into_the_twin(twins):
    place, store = twins
    drive = place.drive(path((100, -1, 0), (0, 0, 2.0)), every=2)
    assert localize(drive, store, from_xyz_rpy(0, -1)).worst_claim_m < 0.05
    carried = place.drive(path((0, -1, 0), (0, 0, 1.0)) + path((100, -1, 0), (0, 0, 11.0)), every=3)
    assert localize(carried, store).errors_m[-1] < 0.05


@pytest.fixture(scope="module")
def underpass():
    """160 m between bare walls under a roof, so that neither end is in sight for over 60 m."""
    tube = [box(0, 2.5, 160, 30), box(0, -30, 160, -2.5), box(0, -3, 160, 3, 4.0, 3.2)]
    ends = [
        part
        for seed, xs in enumerate([(-40, -6), (164, 200)])
        for ys in [(3, 20), (-22, -7)]
        for part in clutter(seed + ys[1] ** 2, xs, ys, 14)
    ]
    place = Place([GROUND], tube + ends)
    return place, place.map(path((-30, 0, 0), (3, 0, 73)), scratch())


def test_in_an_underpass_the_weak_direction_is_flagged_and_the_bound_grows(underpass):
    place, store = underpass
    run = localize(place.drive(path((-25, 0.5, 0), (3, 0, 68)), every=4), store)
    inside = slice(70, 110)
    assert set(run.states[inside]) == {"degraded"}
    assert all(abs(math.sin(math.radians(e.metrics.weak_direction_deg))) < 0.3 for e in run.estimates[inside])
    assert run.bounds_m[110] > run.bounds_m[70] > 2 * run.bounds_m[10]
    assert not (run.errors_m > run.bounds_m).any()
    assert run.states[-1] == "tracking"
    assert run.worst_claim_m < 0.3


def test_a_cold_start_in_an_underpass_is_refused(underpass):
    place, store = underpass
    assert set(localize(place.drive(path((80, 0, 0), (1, 0, 3)), every=3), store, hint=None).states) == {"lost"}


def test_the_map_forecasts_where_the_underpass_is_weak(underpass):
    places = read_places(underpass[1])
    x = places.positions_m[:, 0]
    assert (places.support[(x > 50) & (x < 110)] < WEAK_SUPPORT).all()
    assert (places.support[(x < -10) | (x > 170)] > WEAK_SUPPORT).all()


def test_a_ramp_that_climbs_4_m_is_tracked_and_relocalized_on():
    ramp = quad(np.array([[0, -4, 0], [50, -4, 4], [50, 4, 4], [0, 4, 0]], float))
    beside = clutter(6, (-20, 70), (6, 25), 45) + clutter(7, (-20, 70), (-28, -10), 45)
    place = Place([GROUND, ramp, box(50, -4, 70, 4, 4.0)], beside)
    store = place.map(path((-10, 0, 0), (2, 0, 35)), scratch())
    climb = place.drive(path((-5, 1, 0), (3, 0, 20)), every=4)
    run = localize(climb, store)
    assert run.rmse_m < 0.04
    assert run.estimates[-1].T_map_base[2, 3] == pytest.approx(4.0, abs=0.05)
    assert (
        localize(place.drive(path((30, -1, 3), (0, 0, 1.5)), height_m=2.4).only(Scan), store, hint=None).errors_m[-1]
        < 0.05
    )


ALONG_THE_STREET = path((4, -3, 0), (4.0, 0, 22.0))


def test_slow_tiles_do_not_disturb_tracking(town):
    assert set(localize(town.drive(ALONG_THE_STREET, every=3), town.store, tile_latency_s=0.5).states) == {"tracking"}


@pytest.mark.parametrize(
    "damage", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:-9] + b"corrupted")]
)
def test_a_bad_tile_is_named_and_gives_no_wrong_pose(town, tmp_path, damage, caplog):
    shutil.copytree(town.store.folder, tmp_path / "map")
    name = tile_name(town.store.key_of(np.array([50.0, -3.0])))
    damage(tmp_path / "map" / name)
    run = localize(town.drive(ALONG_THE_STREET, every=3), MapStore(tmp_path / "map"))
    assert name in caplog.text
    assert run.states[38] != "tracking"
    assert name in run.estimates[38].reason
    assert run.worst_claim_m < 0.15
    assert run.states[-1] == "tracking"
