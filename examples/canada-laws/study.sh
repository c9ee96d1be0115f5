#!/usr/bin/env bash
# Builds the corpus of Canada's laws, and compares the recipes on it. Arguments go to each run.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
laws=$RAW/laws-lois-xml corpus=$DATA/canada-laws

if [[ ! -d $corpus ]]; then
  if [[ ! -d $laws/eng ]]; then
    git init --quiet "$laws"
    git -C "$laws" fetch --depth 1 https://github.com/justicecanada/laws-lois-xml \
      d6853c4af2ae0b7ab8c205a0e95ee734b9945c31
    git -C "$laws" checkout --quiet FETCH_HEAD
  fi
  python "$(dirname "${BASH_SOURCE[0]}")/build.py" "$laws" "$corpus"
fi

"$(dirname "${BASH_SOURCE[0]}")/../study.sh" "$corpus" en fr "$RUNS/canada-laws" "$@"
