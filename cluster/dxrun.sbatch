#!/usr/bin/env bash
# Runs an experiment across as many allocations as it takes. Activate dxrun first, then:
#   sbatch --ntasks=64 --time=4:00:00 cluster/dxrun.sbatch EXPERIMENT.toml [dxrun's options]
# dxrun stops with its work saved DXRUN_MARGIN seconds before the wall limit, and the job goes back
# into the queue. The margin must cover one round or one training job.
#SBATCH --job-name=dxrun
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

readonly stopped_early=75

# Without --ntasks there is only a list, such as 16(x3),8.
tasks=${SLURM_NTASKS:-}
if [[ -z $tasks ]]; then
  sum=${SLURM_TASKS_PER_NODE:-1}
  sum=${sum//(x/*(}
  tasks=$((${sum//,/+}))
fi

# The last task of an array has the array's own id, which would requeue all of it.
job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi

# Launchers differ in what they do with signals and exit statuses, so a file carries both.
stop_file=$PWD/.dxrun-stop-$job
rm -f "$stop_file"
trap 'rm -f "$stop_file"' EXIT
trap 'echo "Asked to stop at the next safe point" >&2; touch "$stop_file"' USR1
flags=(--stop-file "$stop_file")
end=${SLURM_JOB_END_TIME:-$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$job" --format=%e 2>/dev/null)}
if [[ $end =~ ^[0-9]+$ && $* != *--time-limit* ]]; then
  left=$((end - $(date +%s)))
  margin=${DXRUN_MARGIN:-$((left > 600 ? 300 : left / 2))}
  flags+=(--time-limit "$((left > margin ? left - margin : 1))s")
fi
case ${1:-} in check | export | fetch | init | inspect | list | replay | show) flags=() ;; esac

# Slurm counts hyperthreads as slots, and Open MPI refuses to bind more ranks than there are cores.
export PRTE_MCA_hwloc_default_binding_policy=${PRTE_MCA_hwloc_default_binding_policy:-none}
export OMPI_MCA_hwloc_base_binding_policy=${OMPI_MCA_hwloc_base_binding_policy:-none}

# DXRUN_LAUNCHER="srun --mpi=pmix" suits a build against the site's own MPI.
read -r -a launcher <<<"${DXRUN_LAUNCHER:-mpirun -n $tasks}"
echo "Attempt $((${SLURM_RESTART_COUNT:-0} + 1)) on $tasks ranks" >&2
"${launcher[@]}" dxrun "$@" "${flags[@]}" &
launched=$!
# A signal ends a wait early.
while kill -0 "$launched" 2>/dev/null; do wait "$launched"; done
wait "$launched"
status=$?

if [[ -s $stop_file ]] || ((status == stopped_early)); then
  rm -f "$stop_file"
  scontrol requeue "$job"
  exit "$stopped_early"
fi
exit "$status"
