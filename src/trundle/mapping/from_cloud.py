"""A map from point-cloud files."""

from pathlib import Path

from trundle.errors import InputError
from trundle.files.atomic import replacing_folder
from trundle.files.clouds import cloud_files, read_cloud
from trundle.files.progress import Progress, quiet
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.mapping.finish import finish_map
from trundle.maps.builder import TileBuilder, grid_origin_for
from trundle.maps.footways import FOOTWAYS


def import_cloud(cloud: Path, output: Path, origin: GeodeticOrigin | None = None, progress: Progress = quiet) -> None:
    """The map keeps the cloud's own frame."""
    files = cloud_files(cloud)
    with replacing_folder(output, "map", files, [FOOTWAYS]) as folder:
        builder = None
        for file in progress(files, "Reading clouds", len(files)):
            for points in read_cloud(file):
                points = points[points.any(axis=1)]  # Organized clouds hold zeros where there was no return.
                if len(points):
                    builder = builder or TileBuilder(folder, grid_origin_for(points[0]))
                    builder.add(points)
        if builder is None:
            raise InputError(f"{cloud} holds no valid points. Export it again.")
        finish_map(folder, builder.grid_origin_m, builder.write(progress), origin, None, progress)
