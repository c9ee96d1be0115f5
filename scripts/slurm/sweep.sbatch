#!/bin/bash
# A sweep as a job array, with a task for each combination; see docs/clusters.md.
#   sbatch --array=1-6 scripts/slurm/sweep.sbatch sinkhorn ... --sweep kd-weight=1,4 --seeds 1 2 3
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
exec "${FAIRSEQ_CLS:-.venv/bin/fairseq-cls}" run "$@" --only "${SLURM_ARRAY_TASK_ID:?give sbatch --array=1-N}"
