#!/usr/bin/env bash
# Runs an experiment across as many allocations as it takes. Activate dxrun first, then:
#   sbatch --ntasks=64 --time=4:00:00 cluster/dxrun.sbatch EXPERIMENT.toml [dxrun's options]
# Slurm warns this script before the wall limit. It tells dxrun, which stops with its work saved, and
# puts the job back in the queue. The warning must leave time for one round or one training job.
#SBATCH --job-name=dxrun
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

readonly stopped_early=75
warned=false
trap 'warned=true' USR1

# DXRUN_LAUNCHER="srun --mpi=pmix" suits a build against the site's own MPI.
read -r -a launcher <<<"${DXRUN_LAUNCHER:-mpirun -n $SLURM_NTASKS}"
echo "Attempt $((${SLURM_RESTART_COUNT:-0} + 1)) on $SLURM_NTASKS ranks" >&2
"${launcher[@]}" dxrun "$@" &
job=$!

# A launcher that is still starting up would die of the signal, so it gets a moment first.
told=false
while kill -0 "$job" 2>/dev/null; do
  sleep 1
  if $warned && ! $told && ((SECONDS >= 3)); then
    echo "The wall limit is near; stopping at the next safe point" >&2
    kill -USR1 "$job"
    told=true
  fi
done
wait "$job"
status=$?

if ((status == stopped_early)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
