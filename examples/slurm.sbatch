#!/usr/bin/env bash
# Trains on two nodes of four GPUs. Two minutes before the time limit, Slurm sends every rank SIGTERM, and rank 0 saves
# a checkpoint. Build first, on a node with a network: SPIKEFIT_CUDA=12 scripts/mpirun. Then, from the repository:
#   sbatch examples/slurm.sbatch train corpus/ --preset large --batch-size 128 --steps 50000 --out model
#   sbatch examples/slurm.sbatch resume JOB_ID
#SBATCH --job-name=spikefit
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
set -euo pipefail

# Load the MPI that the module was built against, and NCCL, here: module load openmpi nccl
# Without --kill-on-bad-exit, the other ranks would wait for a lost one until the time limit.
srun --mpi=pmix --kill-on-bad-exit "$SLURM_SUBMIT_DIR/build/release/bin/spikefit" "$@" --distributed
