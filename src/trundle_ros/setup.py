from pathlib import Path

from setuptools import setup

SHARE = "share/trundle_ros"
NODES = ("localization", "perception", "segmentation", "planning", "guard")

setup(
    name="trundle_ros",
    version="0.1.0",
    description="The Trundle nodes, launch files and settings.",
    license="Apache-2.0",
    packages=["trundle_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/trundle_ros"]),
        (SHARE, ["package.xml"]),
        *(
            (f"{SHARE}/{folder}", [str(path) for path in Path(folder).iterdir() if path.is_file()])
            for folder in ("launch", "config", "maps")
        ),
    ],
    entry_points={"console_scripts": [f"{node} = trundle_ros.{node}:main" for node in NODES]},
)
