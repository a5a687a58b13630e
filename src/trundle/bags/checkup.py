"""What a recording has and lacks, as Trundle will see it, and how to mend it."""

import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from trundle.arrays import Transform
from trundle.bags.reader import Bag
from trundle.bags.storage import Recording
from trundle.errors import InputError
from trundle.files.progress import Progress, quiet
from trundle.messages.decoder import Decoder, stamp_of
from trundle.messages.point_cloud import TIME_FIELDS
from trundle.messages.roles import MORE_LIDAR
from trundle.safety.watchdog import STALE_NS
from trundle.sensors.measurements import Imu, Measurement, Odometry, Picture, Scan
from trundle.settings import Settings

_WITHOUT = {
    "odometry": "none: Trundle can localize but not drive. Publish the wheels' nav_msgs/Odometry",
    "imu": "none, which is fine",
    "gnss": "none: cold starts search the whole map, and routes cannot be given as latitude and longitude",
}
_MOST_LAG_S = 0.2
_LEAST_HZ = {"lidar": 1e9 / STALE_NS * 1.2, "odometry": 10.0}


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    level: str = "ok"
    """`ok`, `mend`, or `fatal` if Trundle cannot use the recording at all."""


@dataclass
class _Stream:
    stamps_ns: list[int] = field(default_factory=list)
    lags_s: list[float] = field(default_factory=list)
    frames: set[str] = field(default_factory=set)
    faults: Counter[str] = field(default_factory=Counter)
    last: Measurement | None = None
    time_field: str = ""


def check_bag(path: Path, settings: Settings, progress: Progress = quiet) -> list[Finding]:
    topics = Recording(path).topics
    try:
        bag = Bag(path, settings.sensors, settings.uses_camera)
        decoder = bag.decoder()
    except InputError as error:
        return [*(Finding(t.name, f"{t.count} x {t.kind}") for t in topics), Finding("Sensors", str(error), "fatal")]
    streams, findings = _listen(bag, decoder, progress), []
    for role in (
        "lidar",
        *(each for each in bag.topics if each.startswith(MORE_LIDAR)),
        "odometry",
        "imu",
        "gnss",
        "camera",
    ):
        if role in bag.topics:
            findings += _describe(role, bag.topics[role], streams[role])
        elif role == "odometry" and isinstance(streams["tf"].last, Odometry):
            findings.append(Finding("odometry", "from odom -> base in tf"))
        elif role in _WITHOUT:
            findings.append(Finding(role, _WITHOUT[role], "mend" if role == "odometry" else "ok"))
    findings += [Finding("tf", f"{count} x {fault}", "mend") for fault, count in streams["tf"].faults.most_common(3)]
    findings.append(Finding("base frame", decoder.base_frame))
    if streams["lidar"].lags_s:
        findings += _clocks({role: each for role, each in streams.items() if each.lags_s and role != "camera_info"})
    unused = [
        t.name
        for t in topics
        if t.name not in bag.topics.values() and t.name.rpartition("/")[2] not in ("tf", "tf_static")
    ]
    return [*findings, *([Finding("not used", ", ".join(unused))] if unused else [])]


def _listen(bag: Bag, decoder: Decoder, progress: Progress) -> dict[str, _Stream]:
    streams: dict[str, _Stream] = defaultdict(_Stream)
    for role, received_ns, message in progress(bag.messages(), "Reading the bag", None):
        stream, end_ns = streams[role], 0
        try:
            if (measurement := decoder.decode(role, message, bag.topics.get(role, ""))) is not None:
                stream.last, end_ns = measurement, measurement.sweep_ns[1] if isinstance(measurement, Scan) else 0
        except InputError as error:
            stream.faults[str(error).rstrip(".")] += 1
        if role in bag.topics and hasattr(message, "header"):
            stream.stamps_ns.append(stamp_of(message))
            stream.lags_s.append((received_ns - (end_ns or stamp_of(message))) * 1e-9)
            stream.frames.add(message.header.frame_id)
        if role == "lidar":
            stream.time_field = next(
                (f.name for f in getattr(message, "fields", ()) if f.name in TIME_FIELDS), "offset_time"
            )
    return streams


def _describe(role: str, topic: str, stream: _Stream) -> list[Finding]:
    if not stream.stamps_ns:
        text = f"{topic} is listed, but none of its messages is in the recording. Try `ros2 bag reindex`"
        return [Finding(role, text, "fatal" if role == "lidar" else "mend")]
    steps_s = np.diff(stream.stamps_ns).astype(float) * 1e-9
    rate_hz = 1 / float(np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else 0.0
    frames = ", ".join(f"'{frame}'" for frame in sorted(stream.frames)[:4])
    rows = [(f"{topic}: {len(stream.stamps_ns)} messages at {rate_hz:.1f} Hz, in {frames}", "ok")]
    if (longest_s := steps_s.max(initial=0.0)) * rate_hz > 3.5:
        rows.append((f"gaps of up to {longest_s:.1f} s. If messages are being dropped, use the DDS profile", "mend"))
    if (backwards := int((steps_s <= 0).sum())) > 0:
        rows.append((f"{backwards} stamps repeat or go back. Check the driver's time source", "mend"))
    if len(steps_s) and rate_hz < _LEAST_HZ.get(role, 0.0):
        rows.append((f"too slow to drive on, which takes {_LEAST_HZ[role]:.0f} Hz. It can still be replayed", "mend"))
    level = "fatal" if role == "lidar" and stream.last is None else "mend"
    rows += [(f"{count} x {fault}", level) for fault, count in stream.faults.most_common(3)]
    match stream.last:
        case Scan() as scan:
            rows.append((f"{len(scan.points_lidar):,} points; {_mount(scan.T_base_lidar)}", "ok"))
            sweep_ms = (scan.sweep_ns[1] - scan.sweep_ns[0]) / 1e6
            untimed = "no usable per-point time, so no deskew. Turn it on in the driver, unless that deskews", "mend"
            rows.append(
                (f"per-point time in '{stream.time_field}', over {sweep_ms:.0f} ms", "ok") if sweep_ms else untimed
            )
        case Imu() as imu if not 7 < imu.acceleration_mps2[2] < 13:
            rows.append(
                (f"gravity reads {imu.acceleration_mps2[2]:.1f} upwards, not 9.8. Check its mount and units", "mend")
            )
        case Picture() as picture:
            rows.append((f"{picture.rgb.shape[1]} x {picture.rgb.shape[0]}; {_mount(picture.T_base_camera)}", "ok"))
        case None if not stream.faults and not role.startswith(MORE_LIDAR):
            cure = {"gnss": "it never has a fix", "imu": "it needs a gyro, and its mount in tf"}
            rows.append((f"not used: {cure.get(role, 'it needs camera_info, and its mount in tf')}", "mend"))
    return [Finding(role, *row) for row in rows]


def _mount(T_base_sensor: Transform) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Gimbal lock only makes the angles ambiguous.
        angles = Rotation.from_matrix(T_base_sensor[:3, :3]).as_euler("xyz", degrees=True)
    numbers = [
        *(f"{value + 0:.2f}" for value in T_base_sensor[:3, 3].round(2)),
        *(f"{angle + 0:.0f}" for angle in angles.round()),
    ]
    return f"mounted at [{', '.join(numbers)}]"


def _clocks(streams: dict[str, _Stream]) -> list[Finding]:
    lags_s = {role: float(np.median(stream.lags_s)) for role, stream in streams.items()}
    findings = [
        Finding("clocks", "received after: " + ", ".join(f"{role} {lag:.3f} s" for role, lag in lags_s.items()))
    ]
    cure = "Synchronize its clock with chrony or PTP, or have the driver stamp with ROS time"
    for role, lag_s in lags_s.items():
        if abs(lag_s - lags_s["lidar"]) > _MOST_LAG_S * (3 if role == "gnss" else 1):
            findings.append(
                Finding("clocks", f"{role} is {lags_s['lidar'] - lag_s:+.2f} s off the LiDAR. {cure}", "mend")
            )
    if abs(lags_s["lidar"]) > _MOST_LAG_S:
        text = (
            f"the LiDAR is {-lags_s['lidar']:+.2f} s off the computer, so on a robot the guard would not move. {cure}"
        )
        findings.append(Finding("clocks", text, "mend"))
    return findings
