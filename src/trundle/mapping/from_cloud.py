"""A map from point-cloud files."""

import logging
from pathlib import Path

import numpy as np

from trundle.errors import InputError
from trundle.files.atomic import replacing_folder
from trundle.files.clouds import cloud_files, read_cloud
from trundle.files.progress import Progress, quiet
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.mapping.cloud_frames import Placing, frame_of
from trundle.mapping.finish import finish_map
from trundle.maps.builder import TileBuilder, grid_origin_for
from trundle.maps.footways import FOOTWAYS

_log = logging.getLogger(__name__)
_LEAST_ACROSS_M = 0.5


def import_cloud(cloud: Path, output: Path, origin: GeodeticOrigin | None = None, progress: Progress = quiet) -> None:
    """The map keeps the cloud's own frame. `origin` is for a cloud that does not say where it is."""
    files = cloud_files(cloud)
    with replacing_folder(output, "map", files, [FOOTWAYS]) as folder:
        placing, builder, extent_m = None, None, np.empty((0, 3))
        for file in progress(files, "Reading clouds", len(files)):
            frame = frame_of(file, cloud)
            for points in read_cloud(file):
                if len(points := points[points.any(axis=1)]):  # Organized clouds hold zeros where there was no return.
                    points = (placing := placing or Placing(frame, points[0])).to_map(frame, points, file)
                    builder = builder or TileBuilder(folder, grid_origin_for(points[0]))
                    builder.add(points)
                    extent_m = np.vstack([extent_m, points.min(axis=0), points.max(axis=0)])
        if placing is None or builder is None:
            raise InputError(f"{cloud} holds no valid points. Export it again.")
        if (across_m := np.ptp(extent_m[:, :2], axis=0).max()) < _LEAST_ACROSS_M:
            raise InputError(f"{cloud} is only {across_m:.2g} across. If it is in degrees, export it in metres.")
        if origin and placing.origin:
            _log.warning("%s says where on Earth it is, so --origin is not used.", cloud)
        finish_map(folder, builder.grid_origin_m, builder.write(progress), placing.origin or origin, None, progress)
