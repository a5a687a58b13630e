"""The last steps that every new map shares."""

from pathlib import Path

from trundle.files.progress import Progress
from trundle.files.tum import write_tum
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.trajectory import Trajectory
from trundle.maps.builder import TileBuilder
from trundle.maps.manifest import Manifest, write_manifest
from trundle.maps.store import TRAJECTORY, checksum


def finish_map(
    folder: Path, builder: TileBuilder, origin: GeodeticOrigin | None, survey: Trajectory | None, progress: Progress
) -> None:
    tiles = builder.write(lambda keys: progress(keys, "Writing tiles", len(keys)))
    files = {}
    if survey is not None:
        write_tum(folder / TRAJECTORY, survey)
        files[TRAJECTORY] = checksum((folder / TRAJECTORY).read_bytes())
    manifest = {
        "grid_origin_m": builder.grid_origin_m.tolist(),
        "geodetic_origin": origin,
        "tiles": tiles,
        "files": files,
    }
    write_manifest(folder, Manifest.model_validate(manifest))
