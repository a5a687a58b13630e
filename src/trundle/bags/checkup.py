"""What a recording has and lacks, as Trundle will see it, and how to mend it."""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from trundle.arrays import Transform
from trundle.bags.coverage_findings import coverage_findings
from trundle.bags.cross_check import cross_check
from trundle.bags.finding import Finding
from trundle.bags.raw import ROLES_TOPIC
from trundle.bags.reader import Bag
from trundle.bags.storage import Recording
from trundle.bags.usable_sensors import usable_sensors
from trundle.errors import BadMessage, InputError
from trundle.files.progress import Progress, quiet
from trundle.messages.decoder import Decoder, stamp_of
from trundle.messages.point_cloud import TIME_FIELDS
from trundle.messages.roles import DEPTH_INFO, MORE_LIDAR, NEAR_FIELD, kind_of
from trundle.perception.coverage import Coverage
from trundle.safety.watchdog import STALE_NS
from trundle.sensors.grounding import grounded
from trundle.sensors.measurements import Bump, Cloud, Echo, Imu, Measurement, Odometry, Picture, Scan
from trundle.sensors.screening import Screen
from trundle.settings import Settings

_WITHOUT = {
    "odometry": "none: Trundle can localize but not drive. Publish the wheels' nav_msgs/Odometry",
    "imu": "none, which is fine",
    "gnss": "none: cold starts search the whole map, and routes cannot be given as latitude and longitude",
}
_MOST_LAG_S = 0.2
_LEAST_HZ = {"lidar": 1e9 / STALE_NS * 1.2, "odometry": 10.0} | dict.fromkeys(NEAR_FIELD, 5.0)
_CURES = {
    "gnss": "it never has a fix",
    "imu": "it needs a gyro, and its mount in tf",
    "depth": "it needs its mount in tf",
    "laser": "it needs its mount in tf",
    "range": "it needs its mount in tf, and readings that are neither NaN nor under its min_range",
}
_AT_THE_BASE_M = 0.01
_TF = re.compile(r"(^|/)tf(_static)?$")


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]
    coverage: Coverage | None = None
    """None if no scan is usable."""
    mounts: dict[str, Transform] = field(default_factory=dict)
    """Of the sensors that measure distances, by name."""


@dataclass
class _Stream:
    stamps_ns: list[int] = field(default_factory=list)
    lags_s: list[float] = field(default_factory=list)
    frames: set[str] = field(default_factory=set)
    faults: Counter[str] = field(default_factory=Counter)
    last: Measurement | None = None
    time_field: str = ""
    role: str = ""

    @property
    def T_base_sensor(self) -> Transform | None:
        return self.last.T_base_lidar if isinstance(self.last, Scan) else getattr(self.last, "T_base_sensor", None)


def check_bag(path: Path, settings: Settings, progress: Progress = quiet, as_the_nodes: bool = False) -> Checkup:
    """`as_the_nodes` is for a recording of the live sensors: the nodes, unlike `replay`, do not look for any."""
    recording = Recording(path)
    try:
        sensors, findings = usable_sensors(recording, settings.sensors, as_the_nodes)
        bag = Bag(path, sensors, settings.uses_camera)
        decoder = bag.decoder()
    except InputError as error:
        listed = [Finding(topic.name, f"{topic.count} x {topic.kind}") for topic in recording.topics]
        return Checkup([*listed, Finding("Sensors", str(error), "fatal")])
    streams = _listen(bag, decoder, coverage := Coverage(settings.robot), settings.robot.base_height_m, progress)
    for role in ("lidar", "odometry", "imu", "gnss", "camera", "camera 2", "camera 3", "camera 4"):
        if role in bag.topics:
            findings += _describe(role, bag.topics[role], streams[role])
        elif role == "odometry" and isinstance(streams["tf"].last, Odometry):
            findings.append(Finding("odometry", "from odom -> base in tf"))
        elif role in _WITHOUT:
            findings.append(Finding(role, _WITHOUT[role], "mend" if role == "odometry" else "ok"))
    for name, stream in sorted(streams.items()):
        if _is_further(stream.role) or kind_of(stream.role) == DEPTH_INFO:
            rows = _describe(stream.role, bag.topics[stream.role], stream)
            findings += [replace(row, subject=name) for row in rows if _is_further(stream.role) or row.level != "ok"]
    findings += [Finding("tf", f"{count} x {fault}", "mend") for fault, count in streams["tf"].faults.most_common(3)]
    findings.append(Finding("base frame", decoder.base_frame))
    if streams["lidar"].lags_s:
        findings += _clocks({name: each for name, each in streams.items() if each.lags_s and "_info" not in each.role})
    used = {*bag.topics.values(), ROLES_TOPIC}
    if unused := [t.name for t in recording.topics if t.name not in used and not _TF.search(t.name)]:
        findings.append(Finding("not used", ", ".join(unused)))
    if streams["lidar"].last is None:
        return Checkup(findings)
    if not as_the_nodes:
        drive = Bag(path, sensors, with_near_field=False).measurements(progress, "Comparing the sensors")
        findings += cross_check(drive, settings)
    mounts = {name: each.T_base_sensor for name, each in streams.items() if each.T_base_sensor is not None}
    return Checkup([*findings, *coverage_findings(coverage, settings.robot)], coverage, dict(sorted(mounts.items())))


def _is_further(role: str) -> bool:
    return role.startswith(MORE_LIDAR) or kind_of(role) in NEAR_FIELD


def _listen(
    bag: Bag, decoder: Decoder, coverage: Coverage, base_height_m: float, progress: Progress
) -> dict[str, _Stream]:
    """By role, and for the sensors beside the main LiDAR, which may share a topic, by kind and frame."""
    streams: dict[str, _Stream] = defaultdict(_Stream)
    screen = Screen()
    for role, received_ns, message in progress(bag.messages(), "Reading the bag", None):
        header, name = getattr(message, "header", None), role
        if _is_further(role):
            name = f"{kind_of(role)} '{header.frame_id}'" if header else kind_of(role)
            name += f" on {bag.topics[role]}" * (streams[name].role not in ("", role))
        stream, end_ns = streams[name], 0
        stream.role = role
        try:
            measurement = decoder.decode(role, message, bag.topics.get(role, ""), received_ns)
            if isinstance(measurement, Odometry | Cloud) and (fault := screen.fault_of(measurement)):
                raise BadMessage(fault)
            if isinstance(measurement, Scan | Cloud):
                coverage.add(grounded(measurement, base_height_m))
            if role.startswith(MORE_LIDAR):
                measurement = decoder.own_scan(message)
            if measurement is not None:
                stream.last = (getattr(measurement, "parts", ()) or [measurement])[0]
                end_ns = stream.last.sweep_ns[1] if isinstance(stream.last, Scan) else 0
        except InputError as error:
            stream.faults[str(error).rstrip(".")] += 1
        if role in bag.topics:
            stream.stamps_ns.append(stamp_of(message) if header else received_ns)
        if role in bag.topics and header:
            stream.lags_s.append((received_ns - (end_ns or stamp_of(message))) * 1e-9)
            stream.frames.add(header.frame_id)
        if kind_of(role) == "lidar":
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
    heard = f"{topic}: {len(stream.stamps_ns)} messages at {rate_hz:.1f} Hz"
    if isinstance(stream.last, Bump):  # It may speak only when it changes.
        return [Finding(role, heard + ". It is pressed" * stream.last.pressed, "mend" if stream.last.pressed else "ok")]
    rows = [(heard + _reading(stream.last) if _is_further(role) else f"{heard}, in {frames}", "ok")]
    if (longest_s := steps_s.max(initial=0.0)) * rate_hz > 3.5:
        rows.append((f"gaps of up to {longest_s:.1f} s. If messages are being dropped, use the DDS profile", "mend"))
    if (backwards := int((steps_s <= 0).sum())) > 0:
        rows.append((f"{backwards} stamps repeat or go back. Check the driver's time source", "mend"))
    if len(steps_s) and rate_hz < _LEAST_HZ.get(kind_of(role), 0.0):
        least_hz = _LEAST_HZ[kind_of(role)]
        rows.append((f"too slow to drive on, which takes {least_hz:.0f} Hz. It can still be replayed", "mend"))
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
        case Cloud() as cloud if np.linalg.norm(cloud.T_base_sensor[:3, 3]) < _AT_THE_BASE_M:
            rows.append(("it is in the base frame, which hides its origin. Publish it in the sensor's own", "mend"))
        case None if not stream.faults and kind_of(role) != DEPTH_INFO:
            rows.append((f"not used: {_CURES.get(kind_of(role), 'it needs camera_info, and its mount in tf')}", "mend"))
    return [Finding(role, *row) for row in rows]


def _reading(last: Measurement | None) -> str:
    match last:
        case Cloud():
            return f"; {len(last.points_sensor):,} points; {_mount(last.T_base_sensor)}"
        case Echo():
            cone = f"{np.degrees(last.field_of_view_rad):.0f} degrees wide, to {last.max_range_m:.1f} m"
            return f"; {cone}; {_mount(last.T_base_sensor)}"
    return ""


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
    main = [f"{role} {lag_s:.3f} s" for role, lag_s in lags_s.items() if not _is_further(streams[role].role)]
    findings = [Finding("clocks", f"received after: {', '.join(main)}")]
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
