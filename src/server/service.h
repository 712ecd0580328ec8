#pragma once

#include <atomic>
#include <vector>

#include "server/access.h"
#include "server/listener.h"
#include "server/route.h"
#include "server/telemetry.h"

namespace spikefit::server {

// Takes a call through access, its route and its checks, and turns every failure into an answer.
class Service : public Responder {
 public:
  Service(const Access& access, Telemetry& telemetry) : access_(access), telemetry_(telemetry) {}

  Reply answer(const Call& call) override;
  Reply reject(const Call& call, int status, const std::string& message) override;

 private:
  // `work` sets the label under which the call is counted.
  Reply recorded(const Call& call, const std::function<Reply(std::string& label)>& work);
  Reply dispatch(const Call& call, std::string& label);

  const Access& access_;
  Telemetry& telemetry_;
  std::vector<std::atomic<int>> running_ = std::vector<std::atomic<int>>(routes().size());
};

}  // namespace spikefit::server
