#!/usr/bin/env bash
# Set-up, then every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"

ruff check .
ruff format --check .
lint-imports --no-cache
python -m compileall -q fairseq_cls # the tests start it many times
mypy & # on one core, while pytest starts
pytest --numprocesses 2 --dist loadgroup "$@"
wait $!
