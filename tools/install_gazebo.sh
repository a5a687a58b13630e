#!/usr/bin/env bash
# Gazebo Jetty from conda-forge (3 GB), with software rendering. Only its `gz` command and Python modules are exposed.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.venv-gazebo
version=$(.venv-ros/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')

command -v micromamba >/dev/null || { echo "Gazebo and the Docker linters come from conda-forge. Install micromamba." >&2; exit 2; }
# With an older sqlite, plugins fail to load while the server keeps running.
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "python=$version" gz-sim=10 gz-transport-python gz-msgs-python mesa-llvmpipe 'sqlite>=3.45' >/dev/null

mkdir -p "$prefix/workspace/bin" "$prefix/workspace/python" "$prefix/workspace/lib"
touch "$prefix/COLCON_IGNORE"
ln -sfn "$prefix/lib/python$version/site-packages/gz" "$prefix/workspace/python/gz"
# rclpy loads first, and would bring the system's C++ library, which is too old for those modules.
ln -sf "$prefix/lib/libstdc++.so.6" "$prefix/lib/libgcc_s.so.1" "$prefix/workspace/lib"
cat >"$prefix/workspace/bin/gz" <<END
#!/usr/bin/env bash
unset PYTHONPATH LD_LIBRARY_PATH
export CONDA_PREFIX="$prefix" PATH="$prefix/bin:\$PATH"
for script in "$prefix"/etc/conda/activate.d/*.sh; do . "\$script"; done
exec gz "\$@"
END
chmod +x "$prefix/workspace/bin/gz"
