#!/usr/bin/env bash
# Set-up, then the benchmarks that are named, or all of them. Each prints its tables in Markdown.
#   scripts/benchmark.sh sinkhorn updates
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

all=(sinkhorn updates decoding rouge scale)
for name in "$@"; do
  if [[ " ${all[*]} " != *" $name "* ]]; then
    echo "error: There is no benchmark $name. Choose from ${all[*]}." >&2
    exit 1
  fi
done
scripts/setup.sh
export OMP_NUM_THREADS=1
for name in "${@:-${all[@]}}"; do
  printf '\n## %s\n\n' "$name"
  .venv/bin/python "benchmarks/$name.py"
done
