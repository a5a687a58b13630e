"""A map from a drive."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from trundle.files.atomic import replacing_folder
from trundle.files.progress import Progress, quiet
from trundle.geometry.geodesy import GeodeticOrigin, fit_origin
from trundle.geometry.poses import transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.finish import finish_map
from trundle.mapping.given_poses import place_scans
from trundle.mapping.keyframes import Keyframes
from trundle.maps.builder import TileBuilder, grid_origin_for
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import GnssFix, Measurement
from trundle.settings import Settings

_FIX_SPACING_NS = 500_000_000
_FIX_REACH_S = 1.5


def build_map(
    drive: Iterable[Measurement],
    poses: Trajectory,
    output: Path,
    settings: Settings,
    progress: Progress = quiet,
    inputs: Iterable[Path] = (),
) -> None:
    """The map's frame is that of the poses."""
    crop = Crop.of(settings)
    fixes: list[GnssFix] = []
    with replacing_folder(output, "map", inputs) as folder, closing(Keyframes(folder)) as keyframes:
        survey = place_scans(_noting_fixes(drive, fixes), poses, crop, keyframes)
        builder = TileBuilder(folder, grid_origin_for(survey.poses[0][:3, 3]))
        for frame in progress(keyframes.frames, "Placing scans", len(keyframes.frames)):
            builder.add(transform_points(frame.T_map_base, keyframes.points_base(frame)))
        finish_map(folder, builder, _geodetic_origin(survey, fixes), survey, progress)


def _noting_fixes(drive: Iterable[Measurement], fixes: list[GnssFix]) -> Iterator[Measurement]:
    for measurement in drive:
        if not isinstance(measurement, GnssFix):
            yield measurement
        elif not fixes or abs(measurement.stamp_ns - fixes[-1].stamp_ns) >= _FIX_SPACING_NS:
            fixes.append(measurement)


def _geodetic_origin(survey: Trajectory, fixes: list[GnssFix]) -> GeodeticOrigin | None:
    antennas, positions = [], []
    for fix in fixes:
        inside = survey.stamps_ns[0] <= fix.stamp_ns <= survey.stamps_ns[-1]
        if inside and (pose := survey.at(fix.stamp_ns, _FIX_REACH_S)) is not None:
            antennas.append(transform_points(pose, fix.antenna_base))
            positions.append([fix.latitude_deg, fix.longitude_deg, fix.altitude_m])
    return fit_origin(np.array(antennas), np.array(positions))
