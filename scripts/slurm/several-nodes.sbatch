#!/bin/bash
# A run with one process for each task. Give each task a GPU; see docs/clusters.md.
#   sbatch --nodes=4 scripts/slurm/several-nodes.sbatch sinkhorn --source-lang zh ... --fp16
#SBATCH --job-name=fairseq-cls
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -eo pipefail
trap '' USR1 # until the run listens for it
[[ -z ${PREAMBLE:-} ]] || source "$PREAMBLE"
export HF_HUB_OFFLINE=1
tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * SLURM_NTASKS_PER_NODE))} # some releases leave it out
exec "${FAIRSEQ_CLS:-.venv/bin/fairseq-cls}" run "$@" --processes "$tasks"
