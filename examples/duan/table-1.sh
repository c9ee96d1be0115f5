#!/usr/bin/env bash
# BLEU of both translators, which come with two systems of table 3. It reads $RAW/NIST/NIST02.zh,
# NIST02.en0 to NIST02.en3 and so on, in lower case.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run "translate-summarize pseudo-source" "$@"
stop_unless_trained "$@"

# bleu TRANSLATOR INPUT LANG REFERENCE...
bleu() {
  fairseq-cls summarize "$1" "$2" --beam 12 --output "$out/nist.txt"
  fairseq-cls score --lang "$3" --summaries "$out/nist.txt" --references "${@:4}" --bleu |
    awk '$1 == "BLEU" { print $2 }'
}

printf '\nset\tzh-en\ten-zh\n'
for chinese in "$RAW"/NIST/*.zh; do
  english=("${chinese%.zh}".en[0-3])
  forward=$(bleu "$out/translate-summarize/model/translator" "$chinese" en "${english[@]}")
  backward=$(
    for input in "${english[@]}"; do
      bleu "$out/pseudo-source/translator" "$input" zh "$chinese" || exit
    done | awk '{ sum += $1 } END { if (NR) printf "%.2f", sum / NR }'
  )
  printf '%s\t%s\t%s\n' "$(basename "$chinese" .zh)" "$forward" "$backward"
done
published "Table 1"
