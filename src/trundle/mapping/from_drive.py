"""A map from a drive, new or laid onto an existing one."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from trundle.arrays import Floats
from trundle.files.atomic import replacing_folder
from trundle.files.progress import Progress, quiet
from trundle.geometry.poses import transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.mapping import given_poses
from trundle.mapping.anchors import Anchors
from trundle.mapping.finish import finish_map
from trundle.mapping.georeference import FixLog
from trundle.mapping.keyframes import Keyframes
from trundle.mapping.passers_by import PassersBy
from trundle.mapping.quality import earlier_faults, measured_faults
from trundle.maps.builder import TileBuilder, grid_origin_for
from trundle.maps.footways import FOOTWAYS
from trundle.maps.store import MapStore
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import Measurement
from trundle.settings import Settings


def build_map(
    drive: Iterable[Measurement],
    poses: Trajectory | None,
    output: Path,
    settings: Settings,
    progress: Progress = quiet,
    inputs: Iterable[Path] = (),
    onto: MapStore | None = None,
    refine: bool = False,
    is_exact: bool = False,
) -> None:
    """With poses, the map's frame is theirs. With `onto`, what the drive sees is added to that map, in its frame,
    and what the drive sees through is taken out of it. If the poses are exact, the map's quality is not measured.
    """
    fixes, footways = FixLog(), [onto.folder / FOOTWAYS] if onto else []
    with (
        replacing_folder(output, "map", inputs, [FOOTWAYS], footways) as folder,
        closing(Keyframes(folder)) as keyframes,
    ):
        anchors = Anchors(onto, settings) if onto else None
        drive = fixes.tap(anchors.tap(drive) if anchors else drive)
        if poses is None:
            from trundle.mapping import slam  # Only these need GTSAM, which is slow to import.

            survey = slam.place_scans(drive, settings, keyframes, fixes, anchors, progress)
        else:
            survey = given_poses.place_scans(drive, poses, Crop.of(settings), keyframes)
            if refine or anchors:
                from trundle.mapping.refinement import refined

                survey = refined(survey, keyframes, anchors, refine, progress)
        builder = TileBuilder(folder, onto.grid_origin_m if onto else grid_origin_for(survey.poses[0][:3, 3]))
        for frame in progress(keyframes.frames, "Placing scans", len(keyframes.frames)):
            builder.add(transform_points(frame.T_map_base, keyframes.points_base(frame)))
        origin = (onto and onto.geodetic_origin) or fixes.fit(survey)
        kept = builder.inherit(onto) if onto else ()
        tiles = builder.write(progress, PassersBy(keyframes, onto).lasting) + kept
        if onto:
            earlier = onto.trajectory()
            survey = Trajectory(zip(earlier.stamps_ns + survey.stamps_ns, earlier.poses + survey.poses, strict=True))

        def faults_of(store: MapStore) -> Floats:
            return np.vstack([measured_faults(keyframes, store, progress), *([earlier_faults(onto)] if onto else [])])

        finish_map(folder, builder.grid_origin_m, tiles, origin, survey, progress, None if is_exact else faults_of)
