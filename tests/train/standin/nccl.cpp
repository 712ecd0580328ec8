// NCCL for two ranks that hold the same values, so that a sum doubles them.
#include <array>

#include "streams.h"

struct UniqueId {
  std::array<char, 128> bytes;
};

constexpr int kInvalidArgument = 4;

extern "C" {

int ncclGetUniqueId(UniqueId* id) {
  id->bytes.fill('u');
  return 0;
}

int ncclCommInitRank(void** communicator, int ranks, UniqueId id, int rank) {
  *communicator = nullptr;
  return ranks == 2 && rank == 0 && id.bytes.back() == 'u' ? 0 : kInvalidArgument;
}

int ncclAllReduce(const float* in, float* out, size_t count, int type, int operation, void*, Stream* stream) {
  stream->work.emplace_back([=] {
    for (size_t i = 0; i < count; ++i) out[i] = 2 * in[i];
  });
  return type == 7 && operation == 0 ? 0 : kInvalidArgument;
}
}
