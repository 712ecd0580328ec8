// The only code that calls MPI. It needs nothing else of spikefit, so that any site can build it with its own mpicxx.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "table.h"

namespace {

// MPI takes scratch memory for each sum in flight. These two keep it within the plan's communication budget.
constexpr int64_t kPieceFloats = int64_t{1} << 18;
constexpr size_t kPiecesInFlight = 16;

std::array<MPI_Request, kPiecesInFlight> sums;
size_t sums_started = 0;
SpikefitMpiPlace place{};

// Spins while the others are likely just behind, then gives way. MPI's own wait would keep spinning on a core that
// rank 0 needs while it tokenizes or saves.
void wait(MPI_Request& request, bool may_sleep) {
  using namespace std::chrono_literals;
  const auto began = std::chrono::steady_clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    const auto waited = std::chrono::steady_clock::now() - began;
    if (may_sleep && waited > 200ms) {
      std::this_thread::sleep_for(500us);
    } else if (waited > 2ms) {
      std::this_thread::yield();
    }
  }
}

SpikefitMpiPlace join() {
  // Left to itself, Open MPI sums in place over a tree, whose root carries log2(ranks) times the data. This asks for
  // Rabenseifner's algorithm, in which every rank carries the same. It needs an element for each rank; with fewer,
  // Open MPI takes a ring that cannot work in place.
  ::setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "rabenseifner", 1);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  sums.fill(MPI_REQUEST_NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &host);
  MPI_Allreduce(&place.rank, &place.host, 1, MPI_INT, MPI_MIN, host);
  MPI_Comm_free(&host);
  return place;
}

void leave() { MPI_Finalize(); }

void abort_all(int exit_code) { MPI_Abort(MPI_COMM_WORLD, exit_code); }

void start_sum(float* data, int64_t count) {
  for (int64_t first = 0; first < count; first += kPieceFloats) {
    const auto floats = static_cast<int>(std::min(kPieceFloats, count - first));
    if (floats < place.ranks) {
      MPI_Allreduce(MPI_IN_PLACE, data + first, floats, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    }
    MPI_Request& request = sums[sums_started++ % kPiecesInFlight];
    wait(request, false);
    MPI_Iallreduce(MPI_IN_PLACE, data + first, floats, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
  }
  // MPI moves earlier sums on only while it is being called.
  int done = 0;
  MPI_Testall(kPiecesInFlight, sums.data(), &done, MPI_STATUSES_IGNORE);
}

void finish_sums() {
  for (MPI_Request& request : sums) wait(request, false);
}

void sum(double* values, int count) {
  MPI_Request request = MPI_REQUEST_NULL;
  const std::vector<double> own(values, values + count);
  MPI_Iallreduce(own.data(), values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  wait(request, true);
}

void broadcast(void* data, int bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
  wait(request, true);
}

void scatter(int32_t* tokens, int piece) {
  MPI_Request request = MPI_REQUEST_NULL;
  void* own = place.rank == 0 ? MPI_IN_PLACE : tokens;
  MPI_Iscatter(tokens, piece, MPI_INT32_T, own, piece, MPI_INT32_T, 0, MPI_COMM_WORLD, &request);
  wait(request, true);
}

void gather(const void* own, void* all, int bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
  wait(request, true);
}

}  // namespace

const SpikefitMpiTable* spikefit_mpi_table() {
  static const SpikefitMpiTable table = {kSpikefitMpiVersion, join, leave,     abort_all, start_sum,
                                         finish_sums,         sum,  broadcast, scatter,   gather};
  return &table;
}
