#include "backend/cuda/profile.h"

#include <cxxabi.h>

#include <cstdlib>

namespace spikefit::cuda {
namespace {

// Without its namespaces and template arguments.
std::string short_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         std::free);
  std::string name = demangled ? demangled.get() : type.name();
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

// Only an external event becomes a node of the graph, and so has a time.
Timeline::Event record_event(cudaStream_t stream) {
  auto event = create<Timeline::Event>("make an event", cudaEventCreateWithFlags, unsigned{cudaEventDefault});
  check(cudaEventRecordWithFlags(event.get(), stream, cudaEventRecordExternal), "record an event");
  return event;
}

}  // namespace

void Timeline::start(cudaStream_t stream) { start_ = record_event(stream); }

void Timeline::enter(const std::type_info& operation) { operation_ = short_name(operation); }

void Timeline::add(cudaStream_t stream, const std::type_info& kernel, const Cost& cost) {
  launches_.push_back({operation_, short_name(kernel), cost, record_event(stream)});
}

double Timeline::seconds(size_t launch) const {
  const Event& before = launch == 0 ? start_ : launches_[launch - 1].end;
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, before.get(), launches_[launch].end.get()), "time a kernel");
  return milliseconds / 1000.0;
}

Profile::Profile(std::string path) : path_(std::move(path)), file_(path_, std::ios::app | std::ios::ate) {
  if (file_.tellp() == 0) file_ << "program\tlaunch\toperation\tkernel\tbytes\tflops\tseconds\n";
  flush();
}

void Profile::write(int program, int64_t& number, const Timeline& timeline) {
  for (size_t index = 0; const Timeline::Launch& launch : timeline.launches()) {
    file_ << program << '\t' << number++ << '\t' << launch.operation << '\t' << launch.kernel << '\t'
          << launch.cost.bytes << '\t' << launch.cost.flops << '\t' << timeline.seconds(index++) << '\n';
  }
  flush();
}

void Profile::flush() {
  if (!file_.flush()) throw Failure(Cause::profile_unwritable, path_);
}

}  // namespace spikefit::cuda
