# Open MPI, for --distributed. scripts/test installs it, and so does scripts/mpirun on a machine with no MPI.
name: spikefit-mpi
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi 5.*
