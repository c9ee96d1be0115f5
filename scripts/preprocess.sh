#!/usr/bin/env bash
# Stock fairseq-preprocess, for text that is already cut into tokens. For raw text use
# "fairseq-cls prepare", which makes the same layout.
#   scripts/preprocess.sh SRC TGT TEXT DATA
# TEXT holds train.doc_SRC, train.summary_SRC and train.summary_TGT, and the same for valid and test.
set -euo pipefail
[[ $# -eq 4 ]] || { echo "usage: $0 SRC TGT TEXT DATA" >&2; exit 2; }
src=$1 tgt=$2 text=$3 data=$4
PATH=$(dirname "${BASH_SOURCE[0]}")/../.venv/bin:$PATH

# One dictionary for all three columns, so that the student can start from the teacher.
joint=$(mktemp -d)
trap 'rm -r "$joint"' EXIT
cat "$text"/train.{"doc_$src","summary_$src","summary_$tgt"} >"$joint/train"
fairseq-preprocess --only-source --dict-only --trainpref "$joint/train" --destdir "$joint"

binarize() {
  fairseq-preprocess --source-lang "doc_$src" --target-lang "summary_$1" --destdir "$2" \
    --joined-dictionary --srcdict "$joint/dict.txt" \
    --trainpref "$text/train" --validpref "$text/valid" --testpref "$text/test"
}
binarize "$src" "$data/teacher" # what the teacher learns from
binarize "$tgt" "$data"         # what the student learns from
binarize "$src" "$data"         # what the teacher writes beside the student
