#!/usr/bin/env bash
# En2Vi, from WikiLingua.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run en2vi "ncls ncls-ms mclas sinkhorn" "$@"
published "Table 8"
