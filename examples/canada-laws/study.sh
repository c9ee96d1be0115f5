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

run() {
  fairseq-cls run "$@" --source-lang en --target-lang fr --out "$RUNS/canada-laws" \
    --train "$corpus/train.jsonl.gz" --valid "$corpus/valid.jsonl.gz" \
    --test "$corpus/test.jsonl.gz" --set teacher.seed=1
}
supervised=(--sweep "triples=1000,5000")
zero_shot=(--parallel "$corpus/parallel.train.jsonl.gz" --set translator.seed=1)

run ncls sinkhorn "${supervised[@]}" --seeds 1 2 3 "$@"
run mclas "${supervised[@]}" --seeds 1 "$@"
run pseudo-source gen-attn "${zero_shot[@]}" --seeds 1 2 3 "$@"
run monolingual-target translate-summarize teach-generation "${zero_shot[@]}" --seeds 1 "$@"
