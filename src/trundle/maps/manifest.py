"""`manifest.json`: what a map holds, where it lies, and the checksums of its files."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from trundle.errors import InputError
from trundle.files.documents import Document, validate
from trundle.files.text import read_text
from trundle.geometry.geodesy import GeodeticOrigin

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MAX_SIZE_MB = 64

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class TileEntry(Document):
    """The file's name follows from the indices, so a manifest cannot point outside its map."""

    x: int = Field(ge=-100_000, le=100_000)
    y: int = Field(ge=-100_000, le=100_000)
    points: int = Field(ge=0)
    sha256: Sha256


class Manifest(Document):
    format: Literal["trundle-map"] = "trundle-map"
    format_version: int = FORMAT_VERSION
    grid_origin_m: tuple[float, float, float]
    """The corner of tile (0, 0) in the map frame."""
    geodetic_origin: GeodeticOrigin | None = None
    tiles: tuple[TileEntry, ...] = Field(min_length=1)
    files: dict[Literal["trajectory.tum", "places.npz"], Sha256] = Field(default_factory=dict)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not folder.exists():
        raise InputError(f"The map {folder} does not exist. Check the path, or make it with `trundle map build`.")
    if not path.is_file():
        raise InputError(
            f"{folder} is not a map: it has no {MANIFEST}. Make one with `trundle map build`, "
            "or from a cloud with `trundle map import`."
        )
    text = read_text(path, "map manifest", MAX_SIZE_MB)
    try:
        content = json.loads(text)
        version = content["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{path} is damaged or is not a Trundle manifest. Copy the map again, or rebuild it."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"The map {folder} has format version {version!r}, and this Trundle reads version {FORMAT_VERSION}. "
            "Upgrade Trundle, or make the map again with `trundle map build`."
        )
    return validate(content, Manifest, f"{path} is damaged; copy the map again or rebuild it")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
