#!/bin/bash
# A run on one GPU. It takes the arguments of "fairseq-cls run"; see docs/clusters.md.
#   sbatch scripts/slurm/one-gpu.sbatch sinkhorn --source-lang zh ... --fp16
#SBATCH --job-name=fairseq-cls
#SBATCH --gres=gpu:1
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -eo pipefail
trap '' USR1 # until the run listens for it
[[ -z ${PREAMBLE:-} ]] || source "$PREAMBLE"
export HF_HUB_OFFLINE=1
exec "${FAIRSEQ_CLS:-.venv/bin/fairseq-cls}" run "$@"
