# What every table's script starts with. See README.md for the variables.
set -euo pipefail
RAW=${RAW:-raw}
DATA=${DATA:-data}
RUNS=${RUNS:-runs}
PARALLEL=${PARALLEL:-$RAW/parallel.jsonl}
paper=$(dirname "${BASH_SOURCE[1]}")

# convert NAME DATASET PATH...: makes $DATA/NAME once, and keeps its table of sizes.
convert() {
  local out=$DATA/$1 sizes
  shift
  [[ ! -d $out ]] || return 0
  sizes=$(fairseq-cls convert "$@" --out "$out")
  echo "$sizes" >"$out/sizes.txt"
}

# published HEADING: prints that section of the paper's published.md.
published() {
  printf '\nPublished:\n'
  awk -v heading="## $1:" '/^## / { shown = index($0, heading) == 1 } shown' "$paper/published.md"
}

# These leave nothing yet for a script's later commands to read.
stop_unless_trained() {
  local word
  for word in "$@"; do
    case $word in --dry-run | --download | --slurm) exit 0 ;; esac
  done
}
