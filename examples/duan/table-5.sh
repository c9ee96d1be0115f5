#!/usr/bin/env bash
# The layer whose attention is taught, on the validation set.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run gen-attn --sweep attention-layer=1,2,3,4,5,6 "$@"
published "Table 5"
