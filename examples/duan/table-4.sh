#!/usr/bin/env bash
# Lambda and k, on the validation set.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run gen-attn --sweep generation-weight=0.1,0.3,0.5,0.7,0.9 "$@"
run gen-attn --sweep relay-k=2,3,4,5 "$@"
published "Table 4"
