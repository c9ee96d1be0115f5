#!/usr/bin/env bash
# How far each system's decoder states lie from the teacher's.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run zh2en "monolingual ncls mclas sinkhorn" "$@"
stop_unless_trained "$@"
systems=()
for recipe in ncls mclas sinkhorn ${MORE_RECIPES:-}; do
  systems+=("$recipe=$RUNS/zh2en/$recipe/model")
done
fairseq-cls distance --teacher "$RUNS/zh2en/monolingual/model" --systems "${systems[@]}" \
  --documents "$corpus/test.jsonl.gz"
published "Table 15"
