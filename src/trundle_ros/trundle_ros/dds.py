"""Keeps each of our programs' middleware to this machine, or refuses to run with it."""

import os
import sys
from pathlib import Path

WANTED_BUFFER_BYTES = 4 * 2**20
_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_SHIPPED = Path("share/trundle_ros/config/fastdds.xml")


def middleware() -> str:
    return os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"


def most_buffer_bytes() -> int:
    """What Linux lets a socket hold. Before 6.18 it is less than one cloud by default."""
    limit = Path("/proc/sys/net/core/rmem_max")
    return int(limit.read_text(encoding="ascii")) if limit.exists() else 0


def keep_to_this_machine() -> None:
    """Before `rclpy.init`. A profile of the user's own is left to them."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    if not (shipped := next((each / _SHIPPED for each in map(Path, prefixes) if (each / _SHIPPED).exists()), None)):
        return
    os.environ["RMW_IMPLEMENTATION"], loopback = middleware(), shipped.with_name("fastdds_loopback.xml")
    chosen = Path(os.environ.get(_PROFILE) or shipped)
    if not chosen.is_file():  # Fast DDS would go on with its defaults, on every interface.
        _refuse(f"The DDS profile {chosen} does not exist.")
    if chosen.read_bytes() not in (shipped.read_bytes(), loopback.read_bytes()):
        return
    if "fastrtps" not in middleware():  # Cyclone listens on every interface, even when it is given only loopback.
        _refuse(
            f"RMW_IMPLEMENTATION is {middleware()}, which Trundle cannot keep to this machine, so anyone on the "
            "network might drive the robot. Set it to rmw_fastrtps_cpp, for the drivers and tools too. Or confine it "
            f"yourself, and say so by giving its own file as dds_profile:= and {_PROFILE}."
        )
    # Shared memory stops carrying when logind clears it, and between users. Large sockets do not.
    os.environ[_PROFILE] = str(loopback if most_buffer_bytes() >= WANTED_BUFFER_BYTES else shipped)
    os.environ.pop("ROS_LOCALHOST_ONLY", None)  # It would bring shared memory back.


def _refuse(why: str) -> None:
    print(f"error: {why}", file=sys.stderr)
    sys.exit(2)
