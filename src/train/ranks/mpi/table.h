#pragma once

#include <cstdint>

// The C interface of libspikefit_mpi.so. A failure in MPI ends every rank, so no call returns one.
extern "C" {

inline constexpr int kSpikefitMpiVersion = 1;

struct SpikefitMpiPlace {
  int rank;
  int ranks;
  int host;  // The lowest rank on this host.
};

struct SpikefitMpiTable {
  int version;
  SpikefitMpiPlace (*join)();
  void (*leave)();
  void (*abort)(int exit_code);

  void (*start_sum)(float* data, int64_t count);
  void (*finish_sums)();

  void (*sum)(double* values, int count);
  void (*broadcast)(void* data, int bytes);
  void (*scatter)(int32_t* tokens, int piece);
  // `all` has room for `bytes` from every rank.
  void (*gather)(const void* own, void* all, int bytes);
};

const SpikefitMpiTable* spikefit_mpi_table();
}
