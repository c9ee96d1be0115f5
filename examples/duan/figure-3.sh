#!/usr/bin/env bash
# ROUGE-1 by the length of the source sentence.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

recipes="pseudo-source teach-generation teach-attention gen-attn"
run "$recipes" "${chinese_tests[@]}" "$@"
stop_unless_trained "$@"
systems=()
for recipe in $recipes ${MORE_RECIPES:-}; do
  systems+=("$recipe=$out/$recipe/test.gigaword.txt")
done
fairseq-cls compare --lang en --protocol gigaword --systems "${systems[@]}" \
  --references "$DATA/chinese/gigaword.jsonl.gz" \
  --documents "$DATA/chinese/gigaword.jsonl.gz" --document-column doc_zh
published "Figure 3"
