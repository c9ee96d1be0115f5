#!/usr/bin/env bash
# En2Zh with all its data. TLTran's translator is first trained on $PARALLEL.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run en2zh "tltran ncls ncls-ms mclas sinkhorn" --parallel "$PARALLEL" "$@"
published "Table 4"
