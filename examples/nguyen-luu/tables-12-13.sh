#!/usr/bin/env bash
# The human evaluation, on En2Vi and Ja2En. The first call writes rating sheets; once raters have
# filled them in, the next one tallies them. The second test needs your questions, in
# $RAW/questions-en2vi.jsonl and $RAW/questions-ja2en.jsonl.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# study FOLDER TASK FLAG...
study() {
  local folder=$1 recipe systems=()
  shift
  for recipe in ncls mclas sinkhorn ${MORE_RECIPES:-}; do
    systems+=("$recipe=$out/$recipe/test.txt")
  done
  if [[ -d $folder ]]; then
    fairseq-cls ratings "$folder"
  else
    fairseq-cls sheets "$@" --systems "${systems[@]}" "gold=$out/gold.txt" --out "$folder"
  fi
}

for pair in en2vi ja2en; do
  run "$pair" "ncls mclas sinkhorn" "$@"
done
stop_unless_trained "$@"

for pair in en2vi ja2en; do
  dataset "$pair"
  out=$RUNS/$pair
  gzip -dc "$corpus/test.jsonl.gz" | python3 -X utf8 -c 'import json, sys
for line in sys.stdin: print(json.loads(line)[sys.argv[1]])' "summary_${pair#*2}" >"$out/gold.txt"
  study "$out/preference" best-worst --samples 50 --raters 7 \
    --documents "$corpus/test.jsonl.gz" --document-column "doc_${pair%2*}"
  questions=$RAW/questions-$pair.jsonl
  [[ ! -f $questions ]] || study "$out/answers" questions --questions "$questions"
done
published "Tables 12 and 13"
