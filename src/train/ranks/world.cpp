#include "train/ranks/world.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/module.h"

namespace spikefit {
namespace {

const SpikefitMpiTable& load_table() {
  const SpikefitMpiTable* table = nullptr;
  try {
    table = reinterpret_cast<decltype(&spikefit_mpi_table)>(module_symbol("mpi", "spikefit_mpi_table"))();
  } catch (const Error& error) {
    fail(error.kind(), "mpi_module_missing",
         "{cause} scripts/mpirun builds it, and a package needs its MPI on LD_LIBRARY_PATH; see docs/distributed.md.",
         error.message());
  }
  if (table->version != kSpikefitMpiVersion) {
    fail(ErrorKind::unavailable, "mpi_module_version",
         "The mpi module has version {found}, and this spikefit needs {needed}. Build it again.", table->version,
         kSpikefitMpiVersion);
  }
  return *table;
}

// The first of Open MPI's, MPICH's and Slurm's variables that is set.
int launcher_setting(std::initializer_list<const char*> names, int least) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name))
      return std::max(least, static_cast<int>(std::strtol(value, nullptr, 10)));
  }
  return least;
}

}  // namespace

int launched_ranks() { return launcher_setting({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1); }

int launched_local_rank() {
  return launcher_setting({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}, 0);
}

World::World() : mpi_(load_table()), place_(mpi_.join()) {
  // Under another MPI's launcher each process believes that it is alone, and each would train the whole request.
  if (place_.ranks == 1 && launched_ranks() > 1) {
    mpi_.leave();
    fail(ErrorKind::unavailable, "mpi_launcher_mismatch",
         "The launcher started {ranks} processes, but MPI sees only this one. Use the mpirun of the MPI that the "
         "module was "
         "built against, or srun --mpi=pmix.",
         launched_ranks());
  }
}

World::~World() {
  gpu_sums_.reset();
  mpi_.leave();
}

std::vector<std::string> World::gather(const std::string& own) {
  const auto size = static_cast<int>(own.size());
  std::vector<int> sizes(ranks());
  mpi_.gather(&size, sizes.data(), sizeof size);
  const int longest = std::ranges::max(sizes);
  std::string padded = own;
  padded.resize(longest);
  std::string all(padded.size() * ranks(), '\0');
  mpi_.gather(padded.data(), all.data(), longest);
  std::vector<std::string> texts(ranks());
  for (size_t rank = 0; rank < texts.size(); ++rank) texts[rank] = all.substr(rank * longest, sizes[rank]);
  return texts;
}

std::string World::announce(std::string text) {
  size_t size = text.size();
  broadcast(std::as_writable_bytes(std::span(&size, 1)));
  text.resize(size);
  broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

void World::abort(int exit_code) {
  mpi_.abort(exit_code);
  std::_Exit(exit_code);
}

void World::use_gpus(bool any_card_is_shared) {
  if (ranks() == 1) return;
  gpu_sums_ = any_card_is_shared ? sums_through_host(mpi_) : sums_by_nccl(*this);
}

void World::start_sum(float* data, int64_t count, void* stream) {
  gpu_sums_ ? gpu_sums_->start(data, count, stream) : mpi_.start_sum(data, count);
}

void World::finish_sums() { gpu_sums_ ? gpu_sums_->finish() : mpi_.finish_sums(); }

void World::sum(std::span<double> values) { mpi_.sum(values.data(), static_cast<int>(values.size())); }

void World::broadcast(std::span<std::byte> bytes) { mpi_.broadcast(bytes.data(), static_cast<int>(bytes.size())); }

void World::scatter(std::span<int32_t> tokens, int64_t piece) { mpi_.scatter(tokens.data(), static_cast<int>(piece)); }

}  // namespace spikefit
