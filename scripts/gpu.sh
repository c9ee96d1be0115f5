#!/usr/bin/env bash
# The GPU tests, both criteria in each precision, and the benchmarks, within 9 minutes. It uses the
# bundle of scripts/bundle.sh if that is here, and otherwise .venv.
#   scripts/gpu.sh [--out FOLDER] [--minutes N] [--rehearse] [ARGUMENTS OF PYTEST...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

bundle=dist/gpu-bundle.tar.xz
if [[ -f $bundle ]]; then
  environment=$(mktemp -d)
  trap 'rm -rf "$environment"' EXIT
  "${PYTHON:-python3}" scripts/gpu/unpack.py "$bundle" "$environment"
else
  scripts/setup.sh
  environment=$PWD/.venv SECONDS=0
fi
"$environment/bin/python" scripts/gpu/check.py --spent "$SECONDS" "$@"
