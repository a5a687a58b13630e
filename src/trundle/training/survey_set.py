"""A labelled set made from a drive: its pictures, their labels, and a sheet that shows some."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from trundle.arrays import Pixels
from trundle.background import ModelledWorker
from trundle.bags.reader import Bag
from trundle.errors import InputError, JobFailed
from trundle.files.documents import dump_document
from trundle.files.images import read_labels, read_rgb, write_png
from trundle.files.progress import Progress
from trundle.geometry.poses import transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.localization.estimate import State
from trundle.localization.localizer import Localizer
from trundle.maps.store import MapStore
from trundle.models.sets import SetEntry, SetsFile
from trundle.perception.ground import Surface, surface_table
from trundle.report.overlays import painted
from trundle.sensors.measurements import GnssFix, Imu, Measurement, Odometry, Picture, Scan
from trundle.settings import Settings
from trundle.training.self_labels import Label, Labeller

SETS, SHEET = "sets.yaml", "sheet.png"
_MOST_PLACES, _FEWEST_PICTURES, _LEAST_APART_M = 1000, 20, 0.5
_LEFT_OUT = 0.15
_WIDEST = 480
_POSE_WITHIN_S, _SCAN_WITHIN_NS = 1.0, 300_000_000
_BODY_M = 1.0


def write_survey_set(
    bag: Bag, store: MapStore, settings: Settings, classes: Sequence[str], folder: Path, progress: Progress
) -> None:
    table = surface_table(classes, settings.camera)[: len(classes)]
    road, pavement, lawn = (
        np.array(classes)[table == k].tolist() for k in (Surface.ROAD, Surface.PAVEMENT, Surface.LAWN)
    )
    other = [name for name in classes if name not in (*road, *pavement)]
    ids = tuple(map(tuple, (other, road, pavement, lawn, road + pavement + lawn)))
    entry = SetEntry(images=Path("images"), labels=Path("labels"), ids=ids, left_out=_LEFT_OUT)
    (folder / SETS).write_text(dump_document(SetsFile(classes=tuple(classes), sets=(entry,))), encoding="utf-8")
    for name in ("images", "labels"):
        (folder / name).mkdir()
    count = 0
    for count, (rgb, labels) in enumerate(_labelled(bag, store, settings, progress), 1):
        write_png(folder / f"images/{count:05d}.png", rgb)
        write_png(folder / f"labels/{count:05d}.png", labels)
    if count < _FEWEST_PICTURES:
        raise InputError(
            f"Only {count} pictures of {bag.path} can be labelled, and it takes {_FEWEST_PICTURES}. Record a longer "
            "drive, with the camera's calibration and mount; `trundle doctor` checks those."
        )
    write_png(folder / SHEET, _sheet(folder, count))


def _labelled(bag: Bag, store: MapStore, settings: Settings, progress: Progress) -> Iterator[tuple[Pixels, Pixels]]:
    poses = trusted_poses(bag, store, settings, progress)
    length_m = float(np.linalg.norm(np.diff(poses.positions(), axis=0), axis=1).sum())
    apart_m, labeller = max(_LEAST_APART_M, length_m / _MOST_PLACES), Labeller(store, poses, settings.robot)
    last_places = dict[int, tuple[float, ...]]()
    for each, scan in _with_scans(bag.measurements(progress, "Labelling pictures")):
        T_map_base, T_map_scan = (poses.at(stamp_ns, _POSE_WITHIN_S) for stamp_ns in (each.stamp_ns, scan.stamp_ns))
        if T_map_base is None or T_map_scan is None:
            continue
        if math.dist(place := tuple(T_map_base[:2, 3]), last_places.get(each.camera, (math.inf,) * 2)) >= apart_m:
            last_places[each.camera], picture = place, _shrunk(each)
            points_base = transform_points(scan.T_base_lidar, scan.points_lidar)
            scan_map = transform_points(T_map_scan, points_base[np.hypot(*points_base[:, :2].T) > _BODY_M])
            yield picture.rgb, labeller.label(picture, T_map_base, scan_map)


def _with_scans(measurements: Iterable[Measurement]) -> Iterator[tuple[Picture, Scan]]:
    """Each picture that has a scan of about its time, whichever of the two comes first."""
    scan, waiting = None, dict[int, Picture]()
    for each in measurements:
        if isinstance(each, Scan):
            scan = each
        elif isinstance(each, Picture):
            waiting[each.camera] = each
        for picture in list(waiting.values()):
            if scan and abs(picture.stamp_ns - scan.stamp_ns) <= _SCAN_WITHIN_NS:
                yield waiting.pop(picture.camera), scan


def trusted_poses(bag: Bag, store: MapStore, settings: Settings, progress: Progress) -> Trajectory:
    """The map's own if this is its survey. Any other drive is localized, and only trusted poses are kept."""
    first = next(each for each in bag.measurements() if isinstance(each, Scan))
    if (survey := store.trajectory()).at(first.stamp_ns, 10 * _POSE_WITHIN_S) is not None:
        return survey
    workers, poses = (ModelledWorker(0.0), ModelledWorker(0.0)), Trajectory()
    localizer = Localizer(store, settings, *workers, None)
    for each in bag.measurements(progress, "Localizing"):
        if isinstance(each, Scan):
            if (estimate := localizer.add_scan(each)).state is State.TRACKING and estimate.T_map_base is not None:
                poses.add(estimate.stamp_ns, estimate.T_map_base)
            for worker in workers:
                worker.run_waiting()
        elif isinstance(each, Odometry | Imu | GnssFix):
            localizer.add(each)
    if len(poses) < 2:
        raise JobFailed(f"The robot was lost throughout {bag.path}. Check that this is the map of the drive.")
    return poses


def _shrunk(picture: Picture) -> Picture:
    if (scale := _WIDEST / max(picture.rgb.shape)) >= 1:
        return picture
    rgb = np.asarray(cv2.resize(picture.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
    to_new = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    return replace(picture, rgb=rgb, intrinsics=to_new @ picture.intrinsics)


def _sheet(folder: Path, count: int) -> Pixels:
    """Twenty pictures in the colours of a run's report, with what is not ground darkened."""
    surfaces, tiles = np.full(256, Surface.UNKNOWN), list[Pixels]()
    surfaces[[Label.ROAD, Label.PAVEMENT, Label.GRASS]] = Surface.ROAD, Surface.PAVEMENT, Surface.LAWN
    for number in np.linspace(1, count, _FEWEST_PICTURES).round().astype(int):
        rgb, labels = read_rgb(folder / f"images/{number:05d}.png"), read_labels(folder / f"labels/{number:05d}.png")
        rgb[labels == Label.OTHER] //= 2
        size = tiles[0].shape[1::-1] if tiles else rgb.shape[1::-1]
        tiles.append(np.asarray(cv2.resize(painted(rgb, surfaces[labels]), size), np.uint8))
    return np.vstack([np.hstack(tiles[first : first + 4]) for first in range(0, len(tiles), 4)])
