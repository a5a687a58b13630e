"""Labelled stretches of poses, and the two public sets that they are read from."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.errors import InputError
from trundle.files.text import read_text

_JHMDB_FPS = 30
_JHMDB_JOINTS = [2, 4, 3, 8, 7, 12, 11, 6, 5, 10, 9, 14, 13, 0, 1]
"""Ours, and then its neck and belly."""
_GMDCSA_LABELS = {"standing": "standing", "walking": "walking", "sitting": "sitting", "falling": "fallen"}
_SETTLING_S, _FALLING_S = 0.3, 1.3


@dataclass(frozen=True, eq=False)
class Clip:
    times_s: Floats
    poses: Floats
    labels: np.typing.NDArray[np.str_]
    """What the person is doing at each frame; empty where that is not known."""
    looks: Floats | None = None
    """The encoder's features of each frame's crop."""
    subject: str = ""


def read_jhmdb(folder: Path) -> tuple[list[Clip], Bools]:
    """With all 15 joints, and for each clip and split whether it is a test clip."""
    path = folder / "jhmdb/jhmdb_pose.npz"
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder that docs/actions.md describes.")
    with np.load(path) as file:
        poses = np.split(file["pose"][:, _JHMDB_JOINTS], file["offsets"][1:-1])
        names, is_test = file["classes"][file["label"]], file["is_test"]
    clips = [
        Clip(np.arange(len(each)) / _JHMDB_FPS, each, np.full(len(each), name))
        for each, name in zip(poses, names, strict=True)
    ]
    return clips, is_test


def gmdcsa_segments(folder: Path) -> dict[str, list[dict[str, str]]]:
    by_clip: dict[str, list[dict[str, str]]] = {}
    for row in csv.DictReader(read_text(folder / "gmdcsa24/segments.csv", "list of segments", 16).splitlines()):
        by_clip.setdefault(row["clip"], []).append(row)
    return by_clip


def gmdcsa_labels(segments: list[dict[str, str]], times_s: Floats) -> np.typing.NDArray[np.str_]:
    """Its `falling` starts while the person is still upright, so only the later part counts as `fallen`."""
    labels, claims = np.full(len(times_s), "", "U8"), np.zeros(len(times_s), int)
    for row in segments:
        if label := _GMDCSA_LABELS.get(row["label"]):
            start_s, end_s = float(row["start_s"]), float(row["end_s"])
            claims += (times_s >= start_s) & (times_s <= end_s)
            labels[(times_s >= start_s + (_FALLING_S if label == "fallen" else _SETTLING_S)) & (times_s <= end_s)] = (
                label
            )
    return np.where(claims == 1, labels, "")
