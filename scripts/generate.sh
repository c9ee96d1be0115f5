#!/usr/bin/env bash
# Stock fairseq-generate with beam search, in fairseq's own output format. For plain text in
# input order, use "fairseq-cls export" and "fairseq-cls summarize".
#   scripts/generate.sh SRC TGT DATA CHECKPOINT [--gen-subset valid ...]
set -euo pipefail
[[ $# -ge 4 ]] || { echo "usage: $0 SRC TGT DATA CHECKPOINT [FLAG...]" >&2; exit 2; }
src=$1 tgt=$2 data=$3 checkpoint=$4
shift 4
root=$(dirname "${BASH_SOURCE[0]}")/..
PATH=$root/.venv/bin:$PATH

fairseq-generate "$data" --user-dir "$root/fairseq_cls" --task cross_lingual_summarization \
  --source-lang "doc_$src" --target-lang "summary_$tgt" --path "$checkpoint" --beam 5 "$@"
