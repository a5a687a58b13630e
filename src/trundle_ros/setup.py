from pathlib import Path

from setuptools import setup

SHARE = "share/trundle_ros"
MODULES = ("localization", "perception", "segmentation", "actions", "planning", "guard", "display", "recorder")
MODULES += ("stack", "player", "deliver", "sample", "sim_robot")
PROGRAMS = {name: f"{name}:main" for name in MODULES}
PROGRAMS |= {"black_box": "recorder:black_box", "gz_bridge": "gazebo.bridge:main", "gz_referee": "gazebo.referee:main"}

setup(
    name="trundle_ros",
    version="0.1.0",
    description="The Trundle nodes, launch files and settings.",
    license="Apache-2.0",
    packages=["trundle_ros", "trundle_ros.gazebo"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/trundle_ros"]),
        (SHARE, ["package.xml"]),
        *(
            (f"{SHARE}/{folder}", [str(path) for path in Path(folder).iterdir() if path.is_file()])
            for folder in ("launch", "config", "maps")
        ),
    ],
    entry_points={"console_scripts": [f"{name} = trundle_ros.{entry}" for name, entry in PROGRAMS.items()]},
)
