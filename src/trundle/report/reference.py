"""A run's errors against poses from elsewhere, which may be in another frame."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import fit_rigid, to_world

_APART_M, _EXPLAINED_SHARE = 1.0, 0.3


def errors_against(xy_m: Floats, truth_m: Floats, align: bool) -> tuple[Floats | None, str]:
    """Horizontal, and NaN where either has no pose; or else why there are none."""
    errors_m = np.hypot(*(xy_m - truth_m).T)
    if not (known := np.isfinite(errors_m)).any():
        return None, "No pose has a reference at its stamp, so no errors are given."
    # With z down, a frame is mirrored in the plane.
    fits = [(fit_rigid(each[known], xy_m[known]), each) for each in (truth_m, truth_m * (1.0, -1.0))]
    pose, left_m = min(
        ((pose, np.hypot(*(xy_m - to_world(pose, each)).T)) for pose, each in fits), key=lambda fit: np.nansum(fit[1])
    )
    if align:
        return left_m, ""
    if (apart_m := np.median(errors_m[known])) > _APART_M and np.median(left_m[known]) < _EXPLAINED_SHARE * apart_m:
        return None, (
            f"The reference has the run's shape, but lies {apart_m:.1f} m away and is turned by "
            f"{abs(math.degrees(pose[2])):.0f} degrees. If it is in another frame, give --align-reference; "
            "if not, the robot was in the wrong place throughout."
        )
    return errors_m, ""
