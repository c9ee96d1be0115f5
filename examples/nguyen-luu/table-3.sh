#!/usr/bin/env bash
# Zh2En with all its data. TLTran's translator is first trained on $PARALLEL.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run zh2en "tltran ncls ncls-ms mclas sinkhorn" --parallel "$PARALLEL" "$@"
published "Table 3"
