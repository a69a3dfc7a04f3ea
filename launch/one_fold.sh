#!/usr/bin/env bash
# Trains one fold, or resumes it, on all the visible GPUs.
set -euo pipefail

if (($# < 4)); then
  echo "usage: $0 CONFIG DATA WORKDIR FOLD [--config.KEY=VALUE ...]" >&2
  exit 2
fi

exec c2f train --config "$1" --data "$2" --workdir "$3" "${@:5}" --config.split="$4"
