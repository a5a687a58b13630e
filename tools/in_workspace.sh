#!/usr/bin/env bash
# Runs a command in the workspace that `make ros` built, in a network namespace of its own where the system allows one.
set -eo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [ -z "$TRUNDLE_ISOLATED" ] && unshare --net --map-root-user true 2>/dev/null; then
    # Multicast, on loopback, is how Gazebo's processes find each other.
    TRUNDLE_ISOLATED=1 exec unshare --net --map-root-user bash -c \
        'ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo && exec "$@"' - "$0" "$@"
fi

export AMENT_PREFIX_PATH=$root/.venv-ros PATH=$root/.venv-ros/bin:$PATH
export ROS_DOMAIN_ID=${ROS_DOMAIN_ID:-$((20 + $$ % 80))} GZ_PARTITION=trundle-$$
. "$root/install/local_setup.bash"
export PYTHONPATH=$root/tools:$PYTHONPATH
if [ -d "$root/.venv-gazebo/workspace" ]; then
    export PATH=$root/.venv-gazebo/workspace/bin:$PATH PYTHONPATH=$PYTHONPATH:$root/.venv-gazebo/workspace/python
    export LD_LIBRARY_PATH=$root/.venv-gazebo/workspace/lib:$LD_LIBRARY_PATH
fi
exec "$@"
