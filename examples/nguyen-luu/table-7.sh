#!/usr/bin/env bash
# Ja2En, from WikiLingua.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run ja2en "ncls ncls-ms mclas sinkhorn" "$@"
published "Table 7"
