source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

convert gigaword gigaword "$RAW/sumdata"
convert chinese chinese-evaluation "$RAW/test-data"
out=$RUNS/duan
chinese_tests=(
  --test "gigaword=$DATA/chinese/gigaword.jsonl.gz"
  --test "duc2004=$DATA/chinese/duc2004.jsonl.gz" --protocol duc2004=duc2004
)

# run "RECIPE..." FLAG...: every table shares one run folder, and so its teacher and translators.
run() {
  local recipes
  read -ra recipes <<<"$1 ${MORE_RECIPES:-}"
  shift
  fairseq-cls run "${recipes[@]}" --source-lang zh --target-lang en \
    --train "$DATA/gigaword/train.jsonl.gz" --valid "$DATA/chinese/valid.jsonl.gz" \
    --parallel "$PARALLEL" --preset duan --protocol gigaword --out "$out" "$@"
}
