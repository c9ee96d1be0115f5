#!/usr/bin/env bash
# Set-up, then the tests that need a GPU, then the benchmarks. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"

if ! python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
  echo "error: torch finds no GPU. For a CUDA build of it: TORCH_BUILD=cu128 scripts/setup.sh" >&2
  exit 1
fi
pytest -m gpu "$@"
scripts/benchmark.sh sinkhorn updates decoding
