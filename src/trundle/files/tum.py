"""Pose files with one `t x y z qx qy qz qw` row per pose."""

import math
import re
from decimal import Decimal
from pathlib import Path

from trundle.arrays import Transform
from trundle.errors import InputError
from trundle.files.text import read_text
from trundle.geometry.poses import from_quaternion, quaternion_of
from trundle.geometry.trajectory import Trajectory

MAX_SIZE_MB = 512
_COLUMNS = "t x y z qx qy qz qw"
_LATEST_STAMP_S = 2**33
_SPREADSHEET_ERROR = re.compile(r'"?#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)')


def read_tum(path: Path) -> Trajectory:
    samples: list[tuple[int, Transform]] = []
    for number, line in enumerate(read_text(path, "pose file", MAX_SIZE_MB).splitlines(), 1):
        row, _, comment = line.partition("#")
        fields = _fields(row)
        try:
            if _SPREADSHEET_ERROR.match(line):
                raise ValueError("its stamp is a spreadsheet's error")
            if not samples and not any(re.match(r"[-+.\d]", field) for field in fields):
                _check_header(fields or _fields(comment))
                continue
            if not fields:
                continue
            samples.append(_parse_row(fields))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}. Each row should be '{_COLUMNS}'.") from None
    if not samples:
        raise InputError(f"{path} holds no poses. Each row should be '{_COLUMNS}'.")
    return Trajectory(sorted(samples, key=lambda sample: sample[0]))


def format_stamp(stamp_ns: int) -> str:
    return f"{Decimal(stamp_ns).scaleb(-9):.9f}"


def format_row(stamp_ns: int, pose: Transform) -> str:
    position = " ".join(f"{value:.6f}" for value in pose[:3, 3])
    return f"{format_stamp(stamp_ns)} {position} {' '.join(f'{value:.9f}' for value in quaternion_of(pose))}\n"


def write_tum(path: Path, trajectory: Trajectory) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(format_row, trajectory.stamps_ns, trajectory.poses))


def _fields(text: str) -> list[str]:
    return [field for field in re.split(r'[\s,;"]+', text) if field]


def _check_header(fields: list[str]) -> None:
    axes = "".join(re.sub(r"[(\[].*|_m$", "", field.lower())[-1:] for field in fields[1:])
    if sorted(axes) == sorted("xyzxyzw") and (axes != "xyzxyzw" or fields[1].lower().startswith("q")):
        raise ValueError("the header gives the columns in another order")


def _parse_row(fields: list[str]) -> tuple[int, Transform]:
    if len(fields) != 8:
        raise ValueError(f"found {len(fields)} values, not 8 (a decimal mark must be a point)")
    values = [float(field) for field in fields]
    if not all(map(math.isfinite, values)):
        raise ValueError("a value is not finite")
    if abs(values[0]) > _LATEST_STAMP_S:
        raise ValueError(f"the stamp {fields[0]} is not in seconds")
    if abs(math.hypot(*values[4:]) - 1.0) > 0.02:
        raise ValueError(f"the quaternion has length {math.hypot(*values[4:]):.3g}, not 1")
    return round(Decimal(fields[0]).scaleb(9)), from_quaternion(values[1:4], values[4:])
