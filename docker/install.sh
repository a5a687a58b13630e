#!/usr/bin/env bash
# Installs the library, given as pip takes it, in .venv over the system's packages, and compiles it for every user.
set -eo pipefail
umask 022
[ -d .venv ] || python3 -m venv --system-site-packages .venv
# Ubuntu 22.04's pip lets the system's old `packaging` into the build, and Numba trips over its old `coverage`.
.venv/bin/python -m pip install --quiet --upgrade pip coverage
.venv/bin/python -m pip install --quiet "$1"
.venv/bin/python -c 'from trundle.warmup import warm_all; warm_all()'
