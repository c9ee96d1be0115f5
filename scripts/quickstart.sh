#!/usr/bin/env bash
# Set-up, then a teacher and two students on the synthetic demo corpus.
#
# It takes the arguments of "fairseq-cls run", recipes first. Without --train they change the
# demo; with --train it runs on your own data.
#   scripts/quickstart.sh sinkhorn --max-update 200
#   scripts/quickstart.sh --source-lang en --target-lang fr --train train.jsonl --out runs/en-fr
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/setup.sh"
program=$root/.venv/bin/fairseq-cls

recipes=()
[[ ${1:-} != run ]] || shift
while [[ $# -gt 0 && $1 != -* ]]; do
  recipes+=("$1")
  shift
done

for argument in "$@"; do
  case $argument in --train | --train=* | -h | --help)
    exec "$program" run "${recipes[@]}" --out runs/quickstart "$@" ;;
  esac
done

[[ ${#recipes[@]} -gt 0 ]] || recipes=(ncls sinkhorn)
corpus=$root/runs/demo-corpus
"$program" demo --out "$corpus"
splits=(--train "$corpus/train.jsonl")
[[ " $* " == *" --valid"[\ =]* ]] || splits+=(--valid "$corpus/valid.jsonl")
[[ " $* " == *" --test"[\ =]* ]] || splits+=(--test "$corpus/test.jsonl")
exec "$program" run "${recipes[@]}" --source-lang zh --target-lang en --out runs/demo \
  "${splits[@]}" --preset tiny --max-update 300 "$@"
