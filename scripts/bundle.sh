#!/usr/bin/env bash
# Set-up, then dist/gpu-bundle.tar.xz: the libraries that scripts/gpu.sh needs on a machine with no
# network. See docs/clusters.md.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh
exec .venv/bin/python scripts/gpu/pack.py dist/gpu-bundle.tar.xz
