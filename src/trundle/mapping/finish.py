"""The last steps that every new map shares."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from trundle.arrays import Floats
from trundle.files.progress import Progress
from trundle.files.tum import write_tum
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.quality import errors_at
from trundle.mapping.survey_places import survey_places
from trundle.maps.manifest import Manifest, TileEntry, write_manifest
from trundle.maps.places import PLACES, write_places
from trundle.maps.store import TRAJECTORY, MapStore, checksum


def finish_map(
    folder: Path,
    grid_origin_m: Floats,
    tiles: tuple[TileEntry, ...],
    origin: GeodeticOrigin | None,
    survey: Trajectory | None,
    progress: Progress,
    faults_of: Callable[[MapStore], Floats] | None = None,
) -> None:
    def write() -> None:
        files = {
            name: checksum((folder / name).read_bytes()) for name in (TRAJECTORY, PLACES) if (folder / name).exists()
        }
        content = {"grid_origin_m": grid_origin_m.tolist(), "geodetic_origin": origin, "tiles": tiles, "files": files}
        write_manifest(folder, Manifest.model_validate(content))

    if survey:
        write_tum(folder / TRAJECTORY, survey)
    write()  # Places are worked out from the map as a reader sees it.
    faults = faults_of(MapStore(folder)) if faults_of else np.empty((0, 5))
    places, descriptors = survey_places(MapStore(folder), progress)
    write_places(folder, grid_origin_m, replace(places, error_m=errors_at(places.positions_m, faults)), descriptors)
    write()
