#!/usr/bin/env bash
# Installs the library, given as pip takes it, and builds the workspace over the ROS 2 in /opt/ros.
set -eo pipefail
umask 022
. "/opt/ros/$ROS_DISTRO/setup.bash"
PIP_NO_CACHE_DIR=1 docker/install.sh "$1"
. .venv/bin/activate
python -m colcon build
