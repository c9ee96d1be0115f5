#!/usr/bin/env bash
# The English teacher, on the original test sets.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

convert duc2004 duc2004 "$RAW/sumdata"
run monolingual-target --test "gigaword-en=$DATA/gigaword/test.jsonl.gz" \
  --test "duc2004-en=$DATA/duc2004/test.jsonl.gz" --protocol duc2004-en=duc2004 "$@"
published "Table 2"
