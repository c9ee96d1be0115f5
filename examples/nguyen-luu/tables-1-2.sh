#!/usr/bin/env bash
# The sizes and the mean lengths of the datasets.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

for pair in zh2en en2zh en2ar en2ja en2vi; do
  dataset "$pair"
  printf '\n%s\n' "$corpus"
  cat "$corpus/sizes.txt"
done
published "Tables 1 and 2"
