import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from trundle.background import ModelledWorker
from trundle.errors import BadTile, InputError
from trundle.files.clouds import read_cloud, write_cloud
from trundle.mapping.from_cloud import import_cloud
from trundle.maps.footways import Footway, Network, read_network, write_network
from trundle.maps.places import read_descriptors, read_places
from trundle.maps.store import MapStore, checksum, tile_name
from trundle.maps.submap import find_cell
from trundle.maps.submap_manager import SubmapManager, load_submap
from trundle.maps.tile import FINE_M, MM_PER_M, NORMAL, POINT, UNIT
from trundle.settings import RobotSettings
from trundle.streets.sources import network_for


def slope(length_m, width_m=6.0):
    x, y = np.meshgrid(np.arange(0, length_m, 0.3), np.arange(0, width_m, 0.3))
    return np.column_stack([x.ravel(), y.ravel(), 0.1 * x.ravel()])


def imported(points, folder, suffix=".ply"):
    write_cloud(folder / f"cloud{suffix}", points)
    import_cloud(folder / f"cloud{suffix}", folder / "map")
    return MapStore(folder / "map")


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    return imported(slope(700), tmp_path_factory.mktemp("road"))


def test_a_look_up_gives_the_surface_on_both_sides_of_tile_borders(road):
    submap = load_submap(road, np.array([64.0, 0]), 40)
    for x in np.arange(28, 100, 0.37):
        voxel = np.floor((np.array([x, 3.0, 0.1 * x + 0.3]) - submap.corner_m) / FINE_M).astype(int)
        cell = submap.fine.cells[find_cell(submap.fine, *voxel)]
        point = submap.corner_m + (voxel + 0.5) * FINE_M + cell[POINT : POINT + 3] / MM_PER_M
        assert point[2] == pytest.approx(0.1 * point[0], abs=0.002)
        assert abs(cell[NORMAL : NORMAL + 3] / UNIT) == pytest.approx([0.0995, 0, 0.995], abs=0.001)
        assert find_cell(submap.fine, *(voxel + np.array([0, 0, 5]))) == find_cell(submap.fine, -1, *voxel[1:]) == -1


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las", ".laz"])
def test_clouds_at_utm_size_keep_their_millimetres(tmp_path, suffix):
    points = slope(10) + np.array([388096.123, 5572094.155411, 50.0])
    store = imported(points, tmp_path, suffix)
    kept = np.vstack([store.points(key) for key in store.tile_checksums])
    assert len(kept) == len(points)
    assert KDTree(points).query(kept)[0].max() < 0.001


def test_memory_follows_the_points_not_the_bounding_box(tmp_path):
    imported(slope(1), tmp_path)  # Loads the kernels.
    tracemalloc.start()
    store = imported(np.vstack([slope(10), slope(10) + np.array([5000, 5000, 0])]), tmp_path)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    assert len(store.tile_checksums) <= 4
    assert peak_mb < 100


def drive_along(manager, worker, ahead_m=None):
    for step, x in enumerate(np.arange(0.0, 690, 1.0)):
        manager.update(np.array([x, 3.0]), step * 10**8, [] if ahead_m is None else [np.array([x + ahead_m, 3.0])])
        worker.run_waiting()
        yield x


def test_only_nearby_tiles_are_held_and_they_come_in_time(road):
    manager = SubmapManager(road, worker := ModelledWorker(0.5), 60, 256)
    manager.load_now(np.zeros(2))
    for x in drive_along(manager, worker):
        assert set(road.keys_near(np.array([x, 3.0]), 50)) <= set(manager.submap.keys)
        assert len(manager.submap.keys) <= 6


def test_an_update_never_reads_a_tile_itself(road, monkeypatch):
    monkeypatch.setattr(road, "tables", lambda key: pytest.fail("read in the loop"))
    manager = SubmapManager(road, worker := ModelledWorker(0.0), 60, 256)
    manager.update(np.zeros(2), 0)
    assert worker.has_work
    assert not manager.covers(np.zeros(2))


def test_the_route_is_fetched_ahead_and_the_memory_cap_holds(road):
    manager = SubmapManager(road, worker := ModelledWorker(0.2), 30, 256)
    held = [manager.submap.keys for _ in drive_along(manager, worker, 150)]
    assert road.key_of(np.array([450.0, 3])) in held[300]
    manager = SubmapManager(road, worker, 80, 0.45)
    for x in drive_along(manager, worker):
        assert manager.submap.nbytes < 0.45 * 2**20 / 2
        assert x < 5 or manager.covers(np.array([x, 3.0]))


def test_a_tile_with_a_true_checksum_but_bad_tables_never_reaches_a_kernel(tmp_path):
    folder = imported(slope(10), tmp_path).folder
    arrays = dict(np.load(folder / tile_name((0, 0))))
    arrays["fine_columns"][5] = 10**9
    np.savez(folder / tile_name((0, 0)), **arrays)
    manifest = json.loads((folder / "manifest.json").read_text())
    next(t for t in manifest["tiles"] if t["x"] == t["y"] == 0)["sha256"] = checksum(
        (folder / tile_name((0, 0))).read_bytes()
    )
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BadTile, match="malformed"):
        MapStore(folder).tables((0, 0))
    (folder / "manifest.json").write_text(json.dumps(manifest | {"files": {"../secret": "0" * 64}}))
    with pytest.raises(InputError, match="damaged"):
        MapStore(folder)


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las"])
def test_a_cut_cloud_is_refused(tmp_path, suffix):
    write_cloud(path := tmp_path / f"cloud{suffix}", slope(10))
    path.write_bytes(path.read_bytes()[: -60 * 40])
    with pytest.raises(InputError, match="Cannot read the cloud"):
        import_cloud(path, tmp_path / "map")


@pytest.mark.parametrize(
    ("name", "count"),
    [("width_zero.pcd", 1549), ("ascii_map.pcd", 53262), ("ouster_map.ply", 155000), ("tree.las", 11631)],
)
def test_real_clouds_are_read_whole(data, name, count):
    assert sum(map(len, read_cloud(data / "samples/clouds" / name))) == count


def test_a_real_folder_of_tiles_is_imported(data, tmp_path):
    import_cloud(data / "samples/clouds/tiles", tmp_path / "map")
    source = np.vstack([chunk for file in (data / "samples/clouds/tiles").iterdir() for chunk in read_cloud(file)])
    store = MapStore(tmp_path / "map")
    assert KDTree(np.vstack([store.points(key) for key in store.tile_checksums])).query(source)[0].max() < 0.3


def test_a_version_1_map_opens_whole():
    store = MapStore(Path(__file__).parent / "version_1")
    (key,) = store.tile_checksums
    assert not list(store.problems())
    assert len(store.points(key)) == store.point_count == 300
    assert store.points(key)[:, 2] == pytest.approx(0.1 * store.points(key)[:, 0], abs=1e-3)
    assert store.plan(key).any()
    assert all(len(table.cells) for table in store.tables(key))
    assert (store.geodetic_origin.latitude_deg, len(store.trajectory())) == (52.0, 2)
    assert len(read_descriptors(store, len(read_places(store).support))) == 2
    assert [way.kind for way in read_network(store.folder).ways] == ["sidewalk"]


def test_a_rebuilt_map_keeps_its_old_footways_but_does_not_use_them(tmp_path):
    folder = imported(slope(10), tmp_path).folder
    write_network(folder, Network([Footway(np.array([[1.0, 2], [5, 2]]), "sidewalk", 2.5)]))
    store = imported(slope(10), tmp_path)
    assert not read_network(folder).ways
    (way,) = network_for(store, [folder / "earlier-footways.geojson"], RobotSettings()).network.ways
    assert (way.kind, way.width_m, way.points.tolist()) == ("sidewalk", 2.5, [[1, 2], [5, 2]])
