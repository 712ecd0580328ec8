#include "streams.h"

#include <cstring>
#include <deque>

namespace {

struct Event {
  Stream* stream = nullptr;
  size_t end = 0;
};

std::deque<Stream> streams;
std::deque<Event> events;

}  // namespace

void Stream::run_to(size_t end) {
  while (done < end) work[done++]();
}

extern "C" {

int cuStreamCreate(Stream** stream, unsigned) {
  *stream = &streams.emplace_back();
  return 0;
}

int cuEventCreate(Event** event, unsigned) {
  *event = &events.emplace_back();
  return 0;
}

int cuEventRecord(Event* event, Stream* stream) {
  *event = {stream, stream->work.size()};
  return 0;
}

int cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  stream->work.emplace_back([at = *event] { at.stream->run_to(at.end); });
  return 0;
}

int cuStreamSynchronize(Stream* stream) {
  stream->run();
  return 0;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Stream* stream) {
  stream->work.emplace_back([=] { std::memcpy(to, from, bytes); });
  return 0;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Stream* stream) {
  return cuMemcpyDtoHAsync_v2(to, from, bytes, stream);
}
}
