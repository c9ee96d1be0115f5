#!/usr/bin/env bash
# The medium low-resource size. As a sweep, its results lie beside those with all the data.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run zh2en "ncls ncls-ms mclas sinkhorn" --sweep triples=25000 "$@"
run en2zh "ncls ncls-ms mclas sinkhorn" --sweep triples=7500 "$@"
published "Table 10"
