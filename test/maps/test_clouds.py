"""Clouds as other tools write them, in whichever coordinate system."""

import laspy
import numpy as np
import pypcd4
import pytest
from laspy.vlrs.known import GeoKeyEntryStruct
from pyproj import CRS, Transformer

from trundle import cli
from trundle.errors import InputError
from trundle.files import point_records
from trundle.files.clouds import read_cloud, write_cloud
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.mapping import from_cloud
from trundle.mapping.from_cloud import import_cloud
from trundle.maps.store import MapStore

BOX = np.array([(x, y, z) for x in range(13) for y in range(9) for z in (0, 2)], float)
FOOT_M = 1200 / 3937


def box_in(crs, latitude, longitude):
    degrees = GeodeticOrigin(latitude_deg=latitude, longitude_deg=longitude).to_geodetic(BOX[:, :2])
    return np.column_stack(
        Transformer.from_crs(4979, CRS(crs).to_3d(), always_xy=True).transform(*degrees.T[::-1], BOX[:, 2])
    )


def assert_is_the_box(folder, latitude, longitude):
    store, here = MapStore(folder), GeodeticOrigin(latitude_deg=latitude, longitude_deg=longitude)
    points = np.vstack([store.points(key) for key in store.tile_checksums])
    assert np.linalg.norm(points - points[0], axis=1).max() < 15
    points[:, :2] = here.to_map(store.geodetic_origin.to_geodetic(points[:, :2]))
    assert np.ptp(points, axis=0) == pytest.approx((12, 8, 2), abs=0.02)
    assert points.min(axis=0)[:2] == pytest.approx((0, 0), abs=0.05)


@pytest.mark.parametrize(
    ("crs", "said", "up_m", "version"),
    [
        ("EPSG:2229", "EPSG:2229", FOOT_M, "1.4"),
        ("EPSG:2229", "EPSG:2229", FOOT_M, "1.2"),
        ("EPSG:2229", "EPSG:2229+5703", 1.0, "1.4"),
        ("EPSG:32611", "EPSG:32611+6360", FOOT_M, "1.4"),
        ("EPSG:32611", "EPSG:32611", FOOT_M, "1.1"),
        *((crs, crs, 1.0, "1.4") for crs in ("EPSG:4326", "EPSG:3857", "EPSG:4978")),
    ],
)
def test_a_las_file_comes_out_in_metres_at_its_place_on_earth(tmp_path, crs, said, up_m, version):
    points = box_in(crs, 34.05, -118.25)
    points[:, 2] = points[:, 2] if crs == "EPSG:4978" else BOX[:, 2] / up_m
    header = laspy.LasHeader(point_format=6 if version == "1.4" else 0, version=version)
    header.add_crs(CRS(said))
    if version == "1.1":  # Only a GeoTIFF key gives the unit of the heights.
        keys = header.vlrs.get("GeoKeyDirectoryVlr")[0]
        keys.geo_keys.append(GeoKeyEntryStruct(4099, 0, 1, 9003))
        keys.geo_keys_header.number_of_keys += 1
    header.offsets, header.scales = points[0], np.full(3, 1e-8 if crs == "EPSG:4326" else 1e-3)
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    las.write(tmp_path / "a.las")
    import_cloud(tmp_path / "a.las", tmp_path / "map")
    assert_is_the_box(tmp_path / "map", 34.05, -118.25)


def test_a_cloud_in_degrees_that_does_not_say_so_is_refused(tmp_path):
    pypcd4.PointCloud.from_xyz_points(box_in("EPSG:4326", 34.05, -118.25)).save(tmp_path / "a.pcd")
    with pytest.raises(InputError, match="in degrees"):
        import_cloud(tmp_path / "a.pcd", tmp_path / "map")


AT = "map_origin: {latitude: 35.6, longitude: 139.7, altitude: 0.0}"


@pytest.mark.parametrize(
    ("note", "crs", "corner", "place"),
    [
        ("MGRS\nmgrs_grid: 54SUE\nvertical_datum: WGS84", "EPSG:32654", (300e3, 3900e3), (35.62, 139.78)),
        ("MGRS\nmgrs_grid: 35VLG", "EPSG:32635", (300e3, 6600e3), (60.17, 24.94)),
        ("MGRS\nmgrs_grid: 56HLH", "EPSG:32756", (300e3, 6200e3), (-33.86, 151.21)),
        (
            f"LocalCartesianUTM\n{AT}",
            "EPSG:32654",
            Transformer.from_crs(4326, 32654).transform(35.6, 139.7),
            (35.62, 139.71),
        ),
        (
            f"TransverseMercator\n{AT}",
            "+proj=tmerc +lat_0=35.6 +lon_0=139.7 +k=0.9996 +datum=WGS84",
            (0, 0),
            (35.62, 139.71),
        ),
    ],
)
def test_an_autoware_folder_lands_where_its_note_says_whatever_origin_is_given(tmp_path, note, crs, corner, place):
    (tmp_path / "in/pointcloud_map").mkdir(parents=True)
    (tmp_path / "in/map_projector_info.yaml").write_text(f"projector_type: {note}")
    write_cloud(tmp_path / "in/pointcloud_map/a.pcd", box_in(crs, *place) - (*corner, 0))
    import_cloud(tmp_path / "in", tmp_path / "map", GeodeticOrigin(latitude_deg=place[0], longitude_deg=place[1]))
    assert_is_the_box(tmp_path / "map", *place)


@pytest.mark.parametrize("encoding", list(pypcd4.Encoding)[:3])
def test_every_encoding_of_pcd_is_read_in_pieces(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(point_records, "CHUNK_POINTS", 40)
    rows = np.column_stack([BOX[:, 0] + 7, BOX])
    types = (np.uint16, np.float32, np.float64, np.float32)
    pypcd4.PointCloud.from_points(rows, ("ring", "x", "y", "z"), types).save(tmp_path / "a.pcd", encoding)
    chunks = list(read_cloud(tmp_path / "a.pcd"))
    assert (np.vstack(chunks).tolist(), max(map(len, chunks)) <= 40) == (BOX.tolist(), True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.pcd",
            b"FIELDS x y z _ i\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 0 1\nPOINTS 1\nDATA binary\n"
            + np.arange(1, 5, dtype="<f4").tobytes(),
        ),
        (
            "a.pcd",
            b"# c\r\nFIELDS n x y z\r\nSIZE 4 4 4 4\r\nTYPE F F F F\r\nCOUNT 2 1 1 1\r\n"
            b"WIDTH 1\r\nHEIGHT 1\r\nDATA ascii\r\n0 0 1 2 3\r\n\r\n",
        ),
        (
            "a.ply",
            b"ply\nformat binary_big_endian 1.0\nelement vertex 1\nproperty float64 x\nproperty double y\n"
            b"property double z\nelement face 0\nproperty list uchar int v\nend_header\n"
            + np.arange(1, 4, dtype=">f8").tobytes(),
        ),
    ],
)
def test_padding_counts_and_byte_order(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert np.vstack(list(read_cloud(tmp_path / name))).tolist() == [[1, 2, 3]]


def test_a_full_disk_and_a_lack_of_memory_give_one_message(tmp_path, monkeypatch, capsys):
    (tmp_path / "full.laz").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space|Cannot write"):
        write_cloud(tmp_path / "full.laz", np.random.default_rng(0).uniform(0, 99, (200_000, 3)))
    write_cloud(tmp_path / "a.pcd", BOX)
    monkeypatch.setattr(from_cloud, "finish_map", lambda *_: np.empty(2**50))
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setattr(cli, "show_warnings", lambda: None)
    monkeypatch.setattr("sys.argv", ["trundle", "map", "import", str(tmp_path / "a.pcd"), "-o", str(tmp_path / "map")])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "error: Out of memory" in capsys.readouterr().err
    assert not list(tmp_path.glob("*map*"))
