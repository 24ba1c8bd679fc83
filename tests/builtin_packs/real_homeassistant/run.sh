#!/bin/sh
# Tests the pack against a real Home Assistant, which it installs first (1 GB) with micromamba.
# Run it from the checkout, with Hermit's own Python on the PATH. Its arguments go to pytest.
set -eu
here=$(dirname "$0")
prefix=${HOMEASSISTANT_PREFIX:-$HOME/.cache/hermit-homeassistant}

if [ ! -x "$prefix/bin/python" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge python=3.14 pip
fi
# The others are what its `recorder` and `network` would install as they start.
"$prefix/bin/python" -m pip install --quiet homeassistant==2026.12.2 \
    SQLAlchemy==2.1.9 fnv-hash-fast==2.0.3 psutil-home-assistant==0.0.1 ifaddr==0.2.0

export HOMEASSISTANT_PYTHON="$prefix/bin/python"
exec unshare --net --map-root-user sh -c 'ip link set lo up && exec python -m pytest "$@"' \
    sh "$here/against_the_real_one.py" "$@"
