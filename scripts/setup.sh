#!/usr/bin/env bash
# Makes .venv and installs the project into it. Quick when nothing has changed.
# Set PYTHON to choose the interpreter, and TORCH_BUILD (cu126, cu130, cpu, ...) for a build of torch.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "error: $*" >&2
  exit 1
}

[[ ${TORCH_BUILD:-cpu} =~ ^(cpu|cu[0-9]+|rocm[0-9.]+)$ ]] ||
  fail "TORCH_BUILD is $TORCH_BUILD. Give one of PyTorch's builds, such as cu126, cu130 or cpu."
# A build that was chosen once stays.
chosen=".venv/lib/*/site-packages/torch-*+${TORCH_BUILD:-}.dist-info"
if [[ -n ${TORCH_BUILD:-} ]] && ! compgen -G "$chosen" >/dev/null; then
  rm -f .venv/stamp
fi

stamp="$PWD $(cat pyproject.toml setup.py constraints.txt scripts/setup.sh | cksum)"
if [[ -x .venv/bin/python && -f .venv/stamp && $(<.venv/stamp) == "$stamp" ]]; then
  exit 0
fi

supported() {
  "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

python=
candidates=(.venv/bin/python python3 python3.12 python3.11)
[[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
for candidate in "${candidates[@]}"; do
  if supported "$candidate"; then
    python=$candidate
    break
  fi
done
[[ -n $python ]] || fail "Python 3.11 or 3.12 is needed${PYTHON:+, and $PYTHON is not one of them}." \
  "Install it (Debian, Ubuntu: sudo apt install python3 python3-venv python3-dev)," \
  "or name it with PYTHON=/path/to/python3.11."

# fairseq comes ready-built only for Python 3.12 on x86-64 Linux.
if ! "$python" -c 'import platform, sys
sys.exit((sys.version_info[1], sys.platform, platform.machine()) != (12, "linux", "x86_64"))'; then
  command -v "${CXX:-c++}" >/dev/null || fail "A C++ compiler is needed to build fairseq." \
    "Install one (Debian, Ubuntu: sudo apt install build-essential; macOS: xcode-select --install)."
  [[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
    fail "Python's headers are needed to build fairseq." \
      "Install them (Debian, Ubuntu: sudo apt install python3-dev)."
fi

if ! .venv/bin/pip --version >/dev/null 2>&1; then
  base=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
  "$base" -m venv --clear .venv || fail "Python's venv module is needed." \
    "Install it (Debian, Ubuntu: sudo apt install python3-venv)."
fi

echo "Installing into .venv. The first time this takes up to 10 minutes." >&2
install=(.venv/bin/python -m pip install --quiet --constraint constraints.txt)
"${install[@]}" --upgrade pip "setuptools>=77" wheel
if [[ -n ${TORCH_BUILD:-} ]]; then
  "${install[@]}" "$(grep '^torch==' constraints.txt)+$TORCH_BUILD" \
    --index-url "https://download.pytorch.org/whl/$TORCH_BUILD" ||
    fail "torch's build $TORCH_BUILD cannot be installed." \
      "Its builds for CUDA are cu126 and cu130; pytorch.org lists them all."
fi
# fairseq's build imports these. Built in isolation, it would download a second torch.
"${install[@]}" torch numpy cython
# With this set, as after "module load cuda", it tries extensions whose sources it does not ship.
unset CUDA_HOME
# Python's own flags ask for debugging symbols, which nearly double the time of that build.
quick="-O2 -g0 -DNDEBUG -fwrapv"
CFLAGS=${CFLAGS:-$quick} CXXFLAGS=${CXXFLAGS:-$quick} \
  "${install[@]}" --no-build-isolation --editable ".[dev]"
echo "$stamp" >.venv/stamp
