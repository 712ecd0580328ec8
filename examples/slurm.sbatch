#!/usr/bin/env bash
# Trains on two nodes of four GPUs. Two minutes before the time limit, Slurm sends every rank SIGTERM, and rank 0 saves
# a checkpoint. If Slurm requeues this script, as after a preemption or a node's failure, it resumes the same job.
# Build first, on a node with a network: SPIKEFIT_CUDA=12 scripts/mpirun. Then, from the repository:
#   sbatch examples/slurm.sbatch train corpus/ --preset large --batch-size 128 --steps 50000 --out model
#   sbatch examples/slurm.sbatch resume JOB_ID
#SBATCH --job-name=spikefit
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Load the MPI that the module was built against, and NCCL, here: module load openmpi nccl
spikefit=${SPIKEFIT:-$SLURM_SUBMIT_DIR/build/release/bin/spikefit}

# A requeued script keeps its Slurm id, and finds spikefit's id for the job in the log of its earlier run.
log=$SLURM_SUBMIT_DIR/spikefit-$SLURM_JOB_ID.log
if ((${SLURM_RESTART_COUNT:-0} == 0)); then : >"$log"; fi
if job=$(grep -o '^Started job-[0-9a-f]*' "$log" | tail -n 1 | cut -d ' ' -f 2); then
  # Slurm has ended the earlier run, which may not have lived to record that. A job that has ended refuses this.
  "$spikefit" jobs cancel "$job" --force 2>/dev/null || true
  if [[ $("$spikefit" jobs show "$job" --json) == *'"state":"completed"'* ]]; then
    echo "$job has already completed."
    exit 0
  fi
  set -- resume "$job" --wait
fi

# From Slurm 22.05 on, srun may not inherit --cpus-per-task. Without --kill-on-bad-exit, the other ranks would wait for
# a lost one until the time limit. tee ignores SIGTERM, so that it still takes the output while a checkpoint is saved.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" "$spikefit" "$@" --distributed 2>&1 |
  (trap '' TERM && exec tee -a "$log")
