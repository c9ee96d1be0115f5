#!/usr/bin/env bash
# En2Ja, from WikiLingua.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run en2ja "ncls ncls-ms mclas sinkhorn" "$@"
published "Table 6"
