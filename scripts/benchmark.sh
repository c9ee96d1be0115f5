#!/usr/bin/env bash
# Set-up, then the benchmarks that are named, or all of them. Each prints its tables in Markdown.
#   scripts/benchmark.sh [--corpus FOLDER] [NAME...]
# FOLDER has train, valid and test in English and Chinese. By default the text is the demo's.
set -euo pipefail
if [[ ${1:-} == --corpus ]]; then
  BENCHMARK_CORPUS=$(cd "${2:?--corpus needs a folder}" && pwd)
  export BENCHMARK_CORPUS
  shift 2
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."

all=(training pretrained quickstart sinkhorn updates decoding rouge scale)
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
