#!/usr/bin/env bash
# En2Ar, from WikiLingua.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run en2ar "ncls ncls-ms mclas sinkhorn" "$@"
published "Table 5"
