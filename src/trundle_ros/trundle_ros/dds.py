"""For commands that are run outside the launch files."""

import os
from pathlib import Path


def use_shipped_profile() -> None:
    """Unless the user has chosen another. Without it, a command would listen on every interface."""
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        if (profile := Path(prefix, "share/trundle_ros/config/fastdds.xml")).exists():
            os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))
