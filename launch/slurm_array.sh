#!/usr/bin/env bash
#SBATCH --job-name=c2f
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Trains the fold with this array task's number. A requeued task resumes it.
set -euo pipefail

if (($# < 3)) || [[ -z ${SLURM_ARRAY_TASK_ID-} ]]; then
  echo "usage: sbatch --array=1-FOLDS $0 CONFIG DATA WORKDIR [--config.KEY=VALUE ...]" >&2
  exit 2
fi

# With exec, Slurm's SIGTERM reaches the trainer, which saves before it exits.
exec c2f train --config "$1" --data "$2" --workdir "$3" "${@:4}" \
  --config.split="$SLURM_ARRAY_TASK_ID"
