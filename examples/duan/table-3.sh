#!/usr/bin/env bash
# Every system, from Chinese to English. Two baselines need the Chinese documents of LCSTS.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

convert lcsts lcsts "$RAW/LCSTS/PART_I.txt" --mask-digits
baselines="translate-summarize summarize-translate pseudo-summary pivot pseudo-source"
run "monolingual-target $baselines teach-generation teach-attention gen-attn" \
  --train "$DATA/lcsts/train.jsonl.gz" "${chinese_tests[@]}" "$@"
published "Table 3"
