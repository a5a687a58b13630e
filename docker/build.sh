#!/usr/bin/env bash
# Installs the library, given as pip takes it, and builds the workspace over the ROS 2 in /opt/ros.
set -eo pipefail
. "/opt/ros/$ROS_DISTRO/setup.bash"
python3 -m venv --system-site-packages .venv
. .venv/bin/activate
pip install --no-cache-dir "$1"
python -m colcon build
python -c 'from trundle.warmup import warm_all; warm_all()'
