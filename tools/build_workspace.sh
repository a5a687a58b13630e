#!/usr/bin/env bash
# `colcon build` against the PyPI rclpy in .venv-ros. With the official ROS 2 packages, plain `colcon build` does it.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv-ros
python=$venv/bin/python

# The wheels name header folders of the machine that built them.
headers=$("$python" -c 'import numpy, sysconfig; print(sysconfig.get_path("include"), numpy.get_include(), sep=";")')
{ grep -l '"/opt/python/' "$venv"/share/*/cmake/*generator_pyExport.cmake || true; } |
    xargs -r sed -i -E "/INTERFACE_INCLUDE_DIRECTORIES/ s|\"/opt/python/[^\"]*\"|\"$headers\"|"

export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
colcon build --base-paths src tools/dev_packages \
    --cmake-args -Wno-dev --no-warn-unused-cli -DBUILD_TESTING=OFF "-DPython3_EXECUTABLE=$python"
