"""Obstacles and tracks on real scans with a class for each point, through `Stack`, beside Patchwork++.

The clips are of a car, so its settings are a car's in size and otherwise the defaults.
"""

import math
from collections import Counter, defaultdict
from time import perf_counter

import numpy as np
from scipy.spatial import KDTree

from benchmarks.common import data, table
from trundle import Stack
from trundle.geometry.poses import transform_points

ROAD, SIDEWALK, THINGS, MOVING_CAR, FIRST_MOVING = (40, 44, 60), 48, (10, 30, 80, 252, 253, 254), 252, 252
REACH_M, OPEN_M, MARKED_M, LANE_M = 10.0, 0.5, 0.1, 0.5
SETTLING_SCANS, DRIVING_MPS = 4, 1.0


def clips():
    for path in sorted(data("labelled_scans").glob("*.npz")):
        with np.load(path) as file:
            clip = dict(file)
        rows = [slice(*each) for each in zip(clip["offsets"][:-1], clip["offsets"][1:], strict=True)]
        scans = [(clip["points"][r].astype("f4") / 256, clip["labels"][r], clip["instances"][r]) for r in rows]
        yield path.stem, scans, clip["times"], clip["T_odom_base"], clip["T_base_lidar"]


def near(points, cloud, within_m):
    if not len(cloud):
        return np.zeros(len(points), bool)
    return np.isfinite(KDTree(cloud).query(points, distance_upper_bound=within_m)[0])


def kerbs(points, labels):
    """Road points that lie right beside a sidewalk which is 8 cm or more higher, by the medians within 0.5 m."""
    road, walk = points[np.isin(labels, ROAD)], points[labels == SIDEWALK]
    edge = road[near(road[:, :2], walk[:, :2], 0.12)]
    edge = edge[np.unique(np.floor(edge[:, :2] / 0.25), axis=0, return_index=True)[1]]
    if not len(edge):
        return edge
    low, high = (
        [np.median(side[k, 2]) for k in KDTree(side[:, :2]).query_ball_point(edge[:, :2], 0.5)] for side in (road, walk)
    )
    return edge[np.subtract(high, low) >= 0.08]


def score_marks(marks, points, labels, instances):
    """All in the base frame. Open road is half a metre from all that is not road."""
    close = (np.hypot(*points[:, :2].T) < REACH_M + OPEN_M) & (points[:, 2] < 1.1)
    points, labels, instances = points[close], labels[close], instances[close]
    road, inside = np.isin(labels, ROAD), np.hypot(*points[:, :2].T) < REACH_M
    other = points[~road & (labels != 1) & (points[:, 2] > -0.5), :2]
    open_road = points[road & inside, :2][~near(points[road & inside, :2], other, OPEN_M)]
    marked = near(open_road, marks, MARKED_M)
    counts = Counter(open=len(open_road), open_marked=marked.sum(), scans=1)
    counts["phantoms"] = (marked & (open_road[:, 0] > 0) & (np.abs(open_road[:, 1]) < LANE_M)).any()
    things = np.isin(labels, THINGS) & inside & (points[:, 2] > 0.3)
    counts["things"], counts["things_marked"] = things.sum(), near(points[things, :2], marks, 0.3).sum()
    edge = kerbs(points[inside], labels[inside])
    counts["kerbs"], counts["kerbs_marked"] = len(edge), near(edge[:, :2], marks, 0.3).sum()
    return Counter({key: int(value) for key, value in counts.items()})


def score_tracks(tracks, xy, points, labels, instances, driving):
    """In odom. A track is true within 1.5 m of a point that moves; a car of 20 points is followed by such a track."""
    moving = np.array([(m.x, m.y) for m in tracks if m.speed_mps > 0.5]).reshape(-1, 2)
    within = moving[np.hypot(*(moving - xy).T) < 40]
    counts = Counter(tracks=len(within), false=int((~near(within, points[labels >= FIRST_MOVING, :2], 1.5)).sum()))
    for car in (points[(labels == MOVING_CAR) & (instances == k), :2] for k in driving):
        if len(car) >= 20 and np.hypot(*(car.mean(axis=0) - xy)) < 30:
            counts.update(cars=1, followed=int(near(moving, car, 1.5).any()))
    return counts


def cars_that_drive(scans, times_s, T_odom_lidar):
    """A car is labelled as moving if it ever does, even while it waits at a junction."""
    places = defaultdict(list)
    for (points, labels, instances), t, T in zip(scans, times_s, T_odom_lidar, strict=True):
        for k in np.unique(instances[labels == MOVING_CAR]):
            places[k].append((t, *transform_points(T, points[(labels == MOVING_CAR) & (instances == k)]).mean(axis=0)))
    return [
        k
        for k, rows in places.items()
        if math.dist(rows[0][1:3], rows[-1][1:3]) > DRIVING_MPS * (rows[-1][0] - rows[0][0])
    ]


def ours(scans, times_s, poses, T_base_lidar):
    stack, counts, times_ms = Stack.open(), Counter(), []
    driving = cars_that_drive(scans, times_s, poses @ T_base_lidar)
    for index, ((points, *classes), t, T_odom_base) in enumerate(zip(scans, times_s, poses, strict=True)):
        stack.add_odometry(t, T_odom_base)
        cycle = stack.add_scan(t, points, T_base_lidar)
        times_ms.append(cycle.timing_ms["perception"])
        yaw, points_base = np.arctan2(T_odom_base[1, 0], T_odom_base[0, 0]), transform_points(T_base_lidar, points)
        turn = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        counts += score_marks((cycle.obstacles - T_odom_base[:2, 3]) @ turn.T, points_base, *classes)
        if index >= SETTLING_SCANS:
            points_odom = points_base[:, :2] @ turn + T_odom_base[:2, 3]
            counts += score_tracks(cycle.tracks, T_odom_base[:2, 3], points_odom, *classes, driving)
    return counts, times_ms


def patchwork(scans, times_s, poses, T_base_lidar):
    import pypatchworkpp

    options, counts, times_ms = pypatchworkpp.Parameters(), Counter(), []
    options.sensor_height, options.enable_RNR = T_base_lidar[2, 3], False  # That step needs intensities.
    peer = pypatchworkpp.patchworkpp(options)
    for points, *classes in scans:
        start_s = perf_counter()
        peer.estimateGround(points)
        times_ms.append((perf_counter() - start_s) * 1e3)
        raised = transform_points(T_base_lidar, peer.getNonground())
        marks = raised[(raised[:, 2] < 1.1) & (raised[:, 2] > -0.5), :2]
        counts += score_marks(marks, transform_points(T_base_lidar, points), *classes)
    return counts, times_ms


def row(name, counts, times_ms):
    def share(part, whole, digits=1):
        return f"{counts[part] / counts[whole]:.{digits}%} of {counts[whole]:,}" if counts[whole] else ""

    marks = share("open_marked", "open", 3), share("things_marked", "things"), share("kerbs_marked", "kerbs")
    tracks = share("false", "tracks"), share("followed", "cars")
    return [name, f"{counts['phantoms']} of {counts['scans']}", *marks, *tracks, f"{np.median(times_ms):.1f}"]


def main():
    rows = []
    for name, run in (("Trundle", ours), ("Patchwork++", patchwork)):
        results = [run(*clip[1:]) for clip in clips()]
        rows.append(row(name, sum((each[0] for each in results), Counter()), np.concatenate([r[1] for r in results])))
    header = ["Scans with a phantom in the lane", "Open road marked", "People, poles and cars marked", "Kerbs marked"]
    table(["", *header, "False tracks", "Moving cars followed", "Median ms"], rows)
