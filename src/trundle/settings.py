"""Every setting, with its one default, unit and description. docs/settings.md is generated from this file."""

import ast
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from trundle.files.atomic import protect
from trundle.files.documents import Document, load_document

SPEED_CAP_MPS = 15 / 3.6
_MOST_CORNERS = 64
_TOPIC_LISTS = ("more_lidar_topics", "depth_topics", "depth_image_topics", "laser_scan_topics", "range_topics")


def checked_outline(value: Any) -> tuple[tuple[float, float], ...]:
    """A footprint's corners, either way round, closed or not, and as a list or in quotes, as Nav2 has it."""
    import shapely  # Only now, as most commands never need it.

    try:
        rows = ast.literal_eval(value.strip()) if isinstance(value, str) else value
        corners = tuple(dict.fromkeys((float(x), float(y)) for x, y in rows))
    except (TypeError, ValueError, SyntaxError, OverflowError, RecursionError, MemoryError):
        raise ValueError("it should be a list of corners, [[x, y], ...]") from None
    if not 3 <= len(corners) <= _MOST_CORNERS:
        raise ValueError(f"it should have 3 to {_MOST_CORNERS} corners")
    if not all(abs(x) <= 3 and abs(y) <= 2 for x, y in corners):
        raise ValueError("it should be in metres, within 3 of the base frame in x and 2 in y")
    outline = shapely.Polygon(corners)
    if not outline.is_valid or outline.area < 0.005:
        raise ValueError("its corners should go round the robot in order, with no edges that cross")
    if not outline.convex_hull.intersects(shapely.Point(0, 0)):
        raise ValueError("it should hold the base frame, [0, 0]")
    return corners


class RobotSettings(Document):
    """The body and its limits. The base frame is the point that does not slip sideways, as on a rear axle."""

    length_m: float = Field(0.7, ge=0.1, le=3, description="Of a rectangle centred on the base frame, front to back.")
    width_m: float = Field(0.55, ge=0.1, le=2, description="The same, side to side.")
    footprint_m: tuple[tuple[float, float], ...] | None = Field(
        None, description="A polygon, `[[x, y], ...]`, in the base frame, in place of that rectangle."
    )
    min_turn_radius_m: float = Field(
        0.0, ge=0, le=5, description="Of the base frame's path; no command is tighter. 0 turns on the spot."
    )
    height_m: float = Field(1.0, gt=0, le=3, description="Anything higher above the ground is driven under.")
    base_height_m: float = Field(
        0.0, ge=0, le=3, description="Of the base frame above the ground. If 0: above tf's `base_footprint`."
    )
    max_step_m: float = Field(0.06, ge=0.03, le=0.5, description="A higher step, up or down, is an obstacle.")
    max_slope: float = Field(0.15, gt=0, le=0.6, description="A steeper rise over run is an obstacle.")
    max_speed_mps: float = Field(1.7, gt=0, le=round(SPEED_CAP_MPS, 2), description="Cruising speed; 15 km/h at most.")
    max_reverse_speed_mps: float = Field(0.8, ge=0, le=round(SPEED_CAP_MPS, 2), description="0 forbids reversing.")
    max_yaw_rate_radps: float = Field(2.0, gt=0, le=10, description="Fastest turn.")
    max_accel_mps2: float = Field(2.0, ge=0.1, le=10, description="Acceleration and braking that the base is sure of.")
    max_yaw_accel_radps2: float = Field(4.0, ge=0.1, le=50, description="The same for turning.")
    comfort_accel_mps2: float = Field(
        1.2, ge=0.1, le=10, description="Acceleration and braking in ordinary driving, held to 60 % of the above."
    )
    comfort_jerk_mps3: float = Field(3.0, ge=0.5, le=100, description="How fast that may change.")
    delay_s: float = Field(0.15, ge=0, le=1, description="From the end of a scan until the wheels answer its command.")
    margin_m: float = Field(0.08, ge=0, le=1, description="Room that is always kept around the footprint.")
    field_of_view_deg: float = Field(360.0, ge=30, le=360, description="The forward sector that the LiDAR covers.")
    stamped_commands: bool = Field(False, description="`cmd_vel` and `cmd_vel_teleop` are `TwistStamped`, not `Twist`.")
    ackermann_wheelbase_m: float | None = Field(
        None, gt=0, le=3, description="From the base frame to the front axle. If set, `ackermann_cmd` is sent as well."
    )

    @field_validator("footprint_m", mode="before")
    @classmethod
    def _is_an_outline(cls, value: Any) -> Any:
        return None if value is None else checked_outline(value)

    def model_post_init(self, _: object) -> None:
        if self.ackermann_wheelbase_m and not self.min_turn_radius_m:
            raise ValueError("a base with an ackermann_wheelbase_m needs its min_turn_radius_m too")


class SensorSettings(Document):
    """Where measurements come from. In a bag, a topic left empty is found by its type. See [Sensors](sensors.md)."""

    lidar_topic: str | None = Field(None, description="A `sensor_msgs/PointCloud2` topic.")
    more_lidar_topics: tuple[str, ...] = Field(
        (), max_length=7, description="Further LiDARs, with their mounts in tf, to merge into each scan of the first."
    )
    depth_topics: tuple[str, ...] = Field(
        (), max_length=16, description="Depth cameras' `sensor_msgs/PointCloud2` topics, or `none`."
    )
    depth_image_topics: tuple[str, ...] = Field(
        (), max_length=16, description="Depth cameras' `sensor_msgs/Image` topics, each beside its `camera_info`."
    )
    laser_scan_topics: tuple[str, ...] = Field(
        (), max_length=16, description="Planar scanners' `sensor_msgs/LaserScan` topics, or `none`."
    )
    range_topics: tuple[str, ...] = Field(
        (), max_length=32, description="Sonars' and other rangers' `sensor_msgs/Range` topics, or `none`."
    )
    bumper_topic: str | None = Field(None, description="A `std_msgs/Bool` topic, true while pressed, or `none`.")
    livox_messages: bool = Field(False, description="On the robot, the LiDARs send Livox's own `CustomMsg`.")
    odometry_topic: str | None = Field(None, description="A `nav_msgs/Odometry` topic, or `none` to use none.")
    imu_topic: str | None = Field(None, description="A `sensor_msgs/Imu` topic, or `none`.")
    gnss_topic: str | None = Field(None, description="A `sensor_msgs/NavSatFix` topic, or `none`.")
    camera_topic: str | None = Field(
        None, description="A `sensor_msgs/Image` topic, or a `CompressedImage` one that ends in `/compressed`."
    )
    more_camera_topics: tuple[str, ...] = Field(
        (), max_length=3, description="Further cameras, each beside its `camera_info`. They share the one network."
    )
    base_frame: str | None = Field(
        None, description="The robot's frame. If empty: `base_link`, in any namespace, or else odometry's child frame."
    )
    lidar_mount: tuple[float, float, float, float, float, float] | None = Field(
        None, description="`[x, y, z, roll, pitch, yaw]` in the base frame, in metres and degrees. Overrides tf."
    )
    odometry_scale: float = Field(
        1.0, ge=-1000, le=1000, description="Times the wheels' distances; negative if they count backwards."
    )
    odometry_mirrored: bool = Field(
        False, description="The wheels turn the wrong way, as when left and right are swapped."
    )
    odometry_time_offset_s: float = Field(0.0, ge=-10, le=10, description="Added to the odometry's stamps.")
    gyro_scale: float = Field(
        1.0, ge=-1000, le=1000, description="Times the gyro's rates: 0.017453 for degrees a second."
    )
    imu_rotation_deg: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0), description="`[roll, pitch, yaw]` by which the IMU's readings are turned, after tf."
    )
    imu_time_offset_s: float = Field(0.0, ge=-10, le=10, description="Added to the IMU's stamps.")
    max_range_m: float = Field(80.0, ge=10, le=200, description="Farther returns are neither mapped nor matched.")

    @field_validator(*_TOPIC_LISTS, mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return () if value is None else (value,) if isinstance(value, str) else value

    def model_post_init(self, _: object) -> None:
        names = [self.lidar_topic, *(name for key in _TOPIC_LISTS for name in getattr(self, key))]
        if not (self.odometry_scale and self.gyro_scale):
            raise ValueError("a scale cannot be 0; to use no such sensor, set its topic to `none`")
        if "" in names[1:]:
            raise ValueError("a list of topics holds an empty name")
        if twice := [name for name in names if name not in (None, "none") and names.count(name) > 1]:
            raise ValueError(f"the topic '{twice[0]}' is named twice")


class LocalizationSettings(Document):
    """Tracking the robot in the map."""

    odometry_error_m: float = Field(0.03, gt=0, le=1, description="Odometry's random error in metres, after 1 m.")
    map_error_m: float = Field(
        0.03,
        ge=0,
        le=0.1,
        description="The least standard deviation of the survey's poses, whatever the map says of itself.",
    )
    max_error_m: float = Field(
        2.5, ge=0.5, le=5, description="The robot is `lost` once its error bound grows past this."
    )
    boundary_file: Path | None = Field(
        None, description="A file from `trundle localizability`, to use in place of the shipped decision boundary."
    )
    tile_memory_mb: float = Field(256.0, ge=16, description="Cap on the map tiles held in memory; the nearest win.")


class PlanningSettings(Document):
    """Getting to the goal."""

    goal_tolerance_m: float = Field(0.2, ge=0.05, le=2, description="How near the goal counts as there.")
    wait_for_permission: bool = Field(
        True, description="A crossing needs an operator, unless the map sets it to need a signal or a gap."
    )
    road_speed_kmh: float = Field(
        50.0, ge=5, le=60, description="The fastest traffic where no limit is known; sets how far the robot must see."
    )
    keep_to: Literal["right", "left", "middle"] = Field("right", description="The side of a wide footway to drive on.")


class BatterySettings(Document):
    """Used once the charge is known. See [Operating](operating.md#the-battery)."""

    range_km: float = Field(10.0, gt=0, le=1000, description="How far a full charge goes, loaded and with waits.")
    reserve: float = Field(0.15, ge=0, lt=1, description="The share of a full charge that no delivery may count on.")


class CameraSettings(Document):
    """Telling the sidewalk from road and lawn. The camera is used only once a model is named."""

    model: str | None = Field(
        None, description="An ONNX file, `district` (for the simulator) or `street` (non-commercial)."
    )
    device: Literal["auto", "cpu", "gpu", "dla"] = Field(
        "auto", description="On the robot `auto` takes the fastest; in `replay` and `sim`, which repeat, the CPU."
    )
    budget_ms: float | None = Field(
        None, ge=1, description="On the robot, spread the network so that it takes no more than this in each 100 ms."
    )
    classes: tuple[str, ...] = Field((), description="The names of the class ids, if the model does not hold them.")
    pavement: tuple[str, ...] = Field(("pavement", "sidewalk"), description="The classes to drive on.")
    road: tuple[str, ...] = Field(("road",), description="The classes to drive on only where the route does.")
    lawn: tuple[str, ...] = Field(
        ("grass", "lawn", "terrain"), description="The classes to keep off. A model with none has `tree` stand in."
    )
    careful_speed_mps: float = Field(1.0, gt=0, le=1.7, description="The top speed while the camera is late or silent.")


class ActionSettings(Document):
    """Seeing what people are doing. It needs pictures at 10 Hz or more, and runs where `camera.device` says."""

    enabled: bool = Field(
        False, description="Use it on the robot and in `replay`. The shipped model is for non-commercial use only."
    )
    model: Path | None = Field(
        None, description="A file from `trundle model actions train`, in place of the shipped one."
    )
    pose_model: Path | None = Field(None, description="An ONNX model of COCO's 17 joints, in place of BlazePose.")
    max_people: int = Field(4, ge=1, le=32, description="How many are looked at in each picture, nearest first.")
    use_images: bool = Field(True, description="Look at each person's crop as well as their pose.")
    gate: bool = Field(True, description="Skip the image encoder while a pose has hardly moved.")


class BlackBoxSettings(Document):
    """What the robot saves when the guard stops it or it gets lost."""

    folder: Path | None = Field(None, description="If empty: `~/.local/state/trundle/black-box`.")
    seconds: float = Field(30.0, ge=5, le=300, description="How much of the past is saved.")
    memory_mb: float = Field(400.0, ge=10, description="Less is kept if the sensors fill this sooner.")
    disk_mb: float = Field(4000.0, ge=0, description="The oldest bags are deleted to stay under this. 0 turns it off.")


class PluginSettings(Document):
    """Your own classes, each as `module:Class`. See [Extending](extending.md)."""

    path_planner: str | None = Field(None, description="Finds the way round obstacles, in place of A\\*.")
    critics: tuple[str, ...] = Field((), description="Further costs for the controller.")
    speed_rules: tuple[str, ...] = Field((), description="Further speed limits.")
    track_sources: tuple[str, ...] = Field((), max_length=8, description="Tracks from outside the LiDAR.")


class Settings(Document):
    robot: RobotSettings = RobotSettings()
    sensors: SensorSettings = SensorSettings()
    localization: LocalizationSettings = LocalizationSettings()
    planning: PlanningSettings = PlanningSettings()
    battery: BatterySettings = BatterySettings()
    camera: CameraSettings = CameraSettings()
    actions: ActionSettings = ActionSettings()
    black_box: BlackBoxSettings = BlackBoxSettings()
    plugins: PluginSettings = PluginSettings()

    @property
    def uses_camera(self) -> bool:
        return bool(self.camera.model or self.actions.enabled)

    def with_values(self, section: str, **values: object) -> "Settings":
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})

    def with_camera_model(self, model: str | None) -> "Settings":
        return self.with_values("camera", model=model)


def load_settings(path: Path | None) -> Settings:
    """The defaults, with whatever the file changes. A path in it is taken from the file's own folder."""
    if path is None:
        return Settings()
    settings = load_document(path, Settings, "settings file")
    for section, keys in settings:
        for key, value in keys:
            if isinstance(value, Path):
                settings = settings.with_values(section, **{key: (path.parent / value.expanduser()).resolve()})
    if (model := settings.camera.model) and (Path(model).suffix or "/" in model):
        settings = settings.with_camera_model(str((path.parent / Path(model).expanduser()).resolve()))
    protect(files_named_in(settings))
    return settings


def files_named_in(settings: Settings) -> list[Path]:
    paths = [value for _, keys in settings for _, value in keys if isinstance(value, Path)]
    return [path for path in (*paths, Path(settings.camera.model or "")) if path.is_absolute() and path.is_file()]
