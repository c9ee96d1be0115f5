#!/usr/bin/env bash
# Stock fairseq-train: a teacher, then a student. Further flags go to both commands.
#   scripts/train.sh SRC TGT DATA CHECKPOINTS [--max-update N ...]
set -euo pipefail
[[ $# -ge 4 ]] || { echo "usage: $0 SRC TGT DATA CHECKPOINTS [FLAG...]" >&2; exit 2; }
src=$1 tgt=$2 data=$3 checkpoints=$4
shift 4
root=$(dirname "${BASH_SOURCE[0]}")/..
PATH=$root/.venv/bin:$PATH

fairseq-train "$data/teacher" --user-dir "$root/fairseq_cls" --task cross_lingual_summarization \
  --arch teacher_student_tiny --criterion label_smoothed_cross_entropy --label-smoothing 0.1 \
  --best-checkpoint-metric rouge1 --save-dir "$checkpoints/teacher" "$@"

# A folder from "fairseq-cls prepare" names its own streams, and needs none of the --*-lang flags.
fairseq-train "$data" --user-dir "$root/fairseq_cls" \
  --source-lang "doc_$src" --target-lang "summary_$tgt" --teacher-lang "summary_$src" \
  --criterion sinkhorn_kd --teacher "$checkpoints/teacher/checkpoint_best.pt" \
  --best-checkpoint-metric rouge1 --save-dir "$checkpoints/student" "$@"
