# Open MPI, for --distributed. scripts/test installs it, and so does scripts/run under SPIKEFIT_MPI=conda.
name: spikefit-mpi
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi 5.*
