source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

# dataset PAIR: converts it if need be, and sets $corpus to its folder.
dataset() {
  local -A names=([ar]=arabic [ja]=japanese [vi]=vietnamese)
  local lang=${1/en2/}
  lang=${lang/2en/}
  corpus=$DATA/$1
  case $1 in
    zh2en) convert zh2en zh2en "$RAW/NCLS-Data" --lcsts "$RAW/LCSTS/PART_I.txt" ;;
    en2zh) convert en2zh en2zh "$RAW/NCLS-Data" ;;
    *)
      corpus=$DATA/wikilingua-$lang
      local release=("$RAW/WikiLingua_data_splits")
      [[ -d ${release[0]} || ! -d $RAW/WikiLingua ]] ||
        release=("$RAW/WikiLingua/english.pkl" "$RAW/WikiLingua/${names[$lang]}.pkl")
      convert "wikilingua-$lang" wikilingua "${release[@]}" --lang "$lang"
      ;;
  esac
}

# run PAIR "RECIPE..." FLAG...: every table of a pair shares one run folder, and so its teacher.
run() {
  local pair=$1 recipes
  read -ra recipes <<<"$2 ${MORE_RECIPES:-}"
  shift 2
  dataset "$pair"
  fairseq-cls run "${recipes[@]}" --source-lang "${pair%2*}" --target-lang "${pair#*2}" \
    --train "$corpus/train.jsonl.gz" --valid "$corpus/valid.jsonl.gz" \
    --test "$corpus/test.jsonl.gz" --preset nguyen-luu --protocol nguyen-luu \
    --out "$RUNS/$pair" "$@"
}
