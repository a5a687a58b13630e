#!/usr/bin/env bash
# Runs a command in the workspace that build.sh made.
set -eo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/install/setup.bash"
. "$root/.venv/bin/activate"
export FASTRTPS_DEFAULT_PROFILES_FILE=${FASTRTPS_DEFAULT_PROFILES_FILE:-$root/config/fastdds.xml}
# ROS does not start without a folder for its logs.
[ -w "${HOME:-/nonexistent}" ] || export ROS_LOG_DIR=${ROS_LOG_DIR:-$(mktemp -d)}
exec "$@"
