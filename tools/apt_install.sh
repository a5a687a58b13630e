#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that a step needs, and only when they are missing.
set -euo pipefail
python=${PYTHON:-python3}
missing=()

case $1 in
python)
    "$python" -c 'import ensurepip' 2>/dev/null || missing+=(python3 python3-venv ca-certificates)
    ;;
browser)
    command -v chromium >/dev/null || missing+=(chromium)
    ;;
ros)
    command -v g++ >/dev/null || missing+=(g++)
    command -v cmake >/dev/null || missing+=(cmake)
    command -v git >/dev/null || missing+=(git)
    command -v ip >/dev/null || missing+=(iproute2)
    [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || missing+=(python3-dev)
    ;;
esac

if ((${#missing[@]})); then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing ${missing[*]}"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
