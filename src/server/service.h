#pragma once

#include <atomic>
#include <functional>
#include <string_view>
#include <vector>

#include "server/access.h"
#include "server/listener.h"
#include "server/route.h"
#include "server/telemetry.h"

namespace spikefit::server {

// Checks each call's token, query and body, runs its route, and turns every failure into an answer.
class Service {
 public:
  Service(const Access& access, Telemetry& telemetry) : access_(access), telemetry_(telemetry) {}

  // For the routes and the page's files. They refer to this object.
  Handlers handlers();

 private:
  // Answers with what `work` gives or throws. The call is logged and counted under `label`.
  Reply recorded(const Call& call, std::string_view label, const std::function<Reply()>& work);
  Reply run(const Route& route, const Call& call);

  const Access& access_;
  Telemetry& telemetry_;
  std::vector<std::atomic<int>> open_calls_ = std::vector<std::atomic<int>>(routes().size());  // For each route.
};

}  // namespace spikefit::server
