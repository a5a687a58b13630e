"""PCD and PLY, read and written a piece at a time. Both are a text header and then one record for each point."""

import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import lzf
import numpy as np

from trundle.arrays import Floats

CHUNK_POINTS = 500_000
_HEADER_LINES, _LINE_BYTES, _RECORD_BYTES = 1000, 4096, 2**16
_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_PLY_TYPES |= {"double": "f8"}
_Field = tuple[str, np.dtype, int]
"""Its name, its type and how many values it has."""


def read_pcd(file: BinaryIO) -> Iterator[Floats]:
    header = {words[0].upper(): words[1:] for words in _header(file, "DATA")}
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE") if key not in header]:
        raise ValueError(f"its header has no {missing[0]}")
    counts = header.get("COUNT", ["1"] * len(header["FIELDS"]))
    columns = zip(header["FIELDS"], header["TYPE"], header["SIZE"], counts, strict=True)
    fields = [(name, np.dtype(f"<{kind.lower()}{size}"), int(count)) for name, kind, size, count in columns]
    count = int(header["POINTS"][0]) if "POINTS" in header else int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
    read = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}[header["DATA"][0].lower()]
    return _counted(read(file, fields, count), count)


def read_ply(file: BinaryIO) -> Iterator[Floats]:
    header = _header(file, "END_HEADER")
    form, fields = next(words[1] for words in header if words[0] == "format"), list[_Field]()
    elements = [
        (k, words[1], int(words[2])) for k, words in enumerate(header) if words[0] == "element" and int(words[2])
    ]
    if not elements or elements[0][1] != "vertex":
        raise ValueError("it does not begin with vertices")
    for words in header[elements[0][0] + 1 :]:
        if words[0] == "element":
            break
        if words[0] == "property":
            scalar = np.dtype(_PLY_TYPES.get(words[1], words[1])).newbyteorder(">" if "big" in form else "<")
            fields.append((words[2], scalar, 1))
    return _counted((_text if form == "ascii" else _binary)(file, fields, elements[0][2]), elements[0][2])


def write_records(file: BinaryIO, suffix: str, chunks: Iterable[Floats], count: int, size: int) -> None:
    """`size` is the bytes of a coordinate."""
    properties = "".join(f"property {'float' if size == 4 else 'double'} {axis}\n" for axis in "xyz")
    headers = {
        ".ply": f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n",
        ".pcd": f"VERSION 0.7\nFIELDS x y z\nSIZE {size} {size} {size}\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {count}\n"
        f"HEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA binary\n",
    }
    file.write(headers[suffix].encode())
    for points in chunks:
        file.write(points.astype(f"<f{size}").tobytes())


def _header(file: BinaryIO, last: str) -> list[list[str]]:
    lines = []
    for _ in range(_HEADER_LINES):
        if words := file.readline(_LINE_BYTES).decode("utf-8-sig", "replace").split():
            lines.append(words)
            if words[0].upper() == last:
                return lines
    raise ValueError("it has no header")


def _counted(chunks: Iterator[Floats], count: int) -> Iterator[Floats]:
    found = 0
    for points in chunks:
        found += len(points)
        yield points
    if found != count:
        raise ValueError(f"it holds {found} of the {count} points it announces")


def _axes(fields: list[_Field], in_bytes: bool) -> tuple[list[tuple[int, np.dtype]], int]:
    """The offsets and types of x, y and z, and a record's length."""
    names, sizes = (
        [name.lower() for name, *_ in fields],
        [n * (kind.itemsize if in_bytes else 1) for _, kind, n in fields],
    )
    if not {"x", "y", "z"} <= {*names} or min(sizes) < 0 or sum(sizes) > _RECORD_BYTES:
        raise ValueError(f"its fields are {' '.join(names):.80}")
    return [(sum(sizes[:k]), fields[k][1]) for k in map(names.index, "xyz")], sum(sizes)


def _text(file: BinaryIO, fields: list[_Field], count: int) -> Iterator[Floats]:
    columns, rows = [offset for offset, _ in _axes(fields, False)[0]], islice(filter(bytes.strip, file), count)
    while lines := list(islice(rows, CHUNK_POINTS // 4)):
        yield np.loadtxt(lines, usecols=columns, ndmin=2)


def _binary(file: BinaryIO, fields: list[_Field], count: int) -> Iterator[Floats]:
    axes, size = _axes(fields, True)
    while found := len(block := file.read(size * min(count, CHUNK_POINTS, 2**26 // size))) // size:
        count -= found
        yield np.column_stack([np.ndarray(found, kind, block, offset, size) for offset, kind in axes])


def _compressed(file: BinaryIO, fields: list[_Field], count: int) -> Iterator[Floats]:
    """One block, with a field after the other and no padding. It has to be unpacked whole."""
    axes, size = _axes([field for field in fields if field[0] != "_"], True)
    packed, unpacked = struct.unpack("<II", file.read(8))
    if unpacked < size * count or unpacked > 100 * packed + 100:
        raise ValueError(f"its block of {unpacked} bytes is not that of {count} points")
    if unpacked != size * count:
        axes, size = _axes(fields, True)
    block = lzf.decompress(file.read(packed), unpacked) if count else b""
    columns = [np.frombuffer(block, kind, count, offset * count) for offset, kind in axes]
    for first in range(0, count, CHUNK_POINTS):
        yield np.column_stack([column[first : first + CHUNK_POINTS] for column in columns])
