#!/usr/bin/env bash
# Compares eight recipes at tiny size. Further arguments go to each run.
#   examples/study.sh FOLDER SRC TGT RUN
# FOLDER has train, valid, test and parallel.train as .jsonl.gz.
# DROPOUT=0.3 changes that of the supervised students, who see few rows and may overfit.
set -euo pipefail
if (($# < 4)); then
  echo "error: Give FOLDER SRC TGT RUN, as in: examples/study.sh data/laws en fr runs/laws" >&2
  exit 1
fi
corpus=$1
shared=(
  --source-lang "$2" --target-lang "$3" --out "$4" --preset tiny --set teacher.seed=1
  --train "$corpus/train.jsonl.gz" --valid "$corpus/valid.jsonl.gz" --test "$corpus/test.jsonl.gz"
)
shift 4
supervised=("${shared[@]}" --sweep "triples=1000,5000" ${DROPOUT:+--set "student.dropout=$DROPOUT"})
zero_shot=("${shared[@]}" --parallel "$corpus/parallel.train.jsonl.gz" --set translator.seed=1)

fairseq-cls run ncls sinkhorn "${supervised[@]}" --seeds 1 2 3 "$@"
fairseq-cls run mclas "${supervised[@]}" --seeds 1 "$@"
fairseq-cls run pseudo-source gen-attn "${zero_shot[@]}" --seeds 1 2 3 "$@"
fairseq-cls run monolingual-target translate-summarize teach-generation "${zero_shot[@]}" --seeds 1 "$@"
