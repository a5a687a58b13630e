"""Which points lie close to a cloud."""

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Bools, Floats


def are_near(points: Floats, cloud: Floats, within_m: float) -> Bools:
    if not len(cloud):  # Usual for the ground rules, which ask every cycle.
        return np.zeros(len(points), bool)
    tree = KDTree(cloud, 32, compact_nodes=False, balanced_tree=False)  # It is asked once, so build it fast.
    return np.isfinite(tree.query(points, distance_upper_bound=within_m)[0])
