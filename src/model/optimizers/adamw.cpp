// AdamW (Loshchilov and Hutter). Its arithmetic is adamw() in backend/lane_maths.h.

#include "model/optimizers/optimizer.h"
#include "model/recorder.h"

namespace spikefit {

std::vector<OptimizerState> adamw_state(Roles roles) { return {{"first_moment", roles}, {"second_moment", roles}}; }

void record_adamw(const Update& update, Roles roles) {
  const Parameters& parameters = update.parameters;
  const Slot first = parameters.state_slot("first_moment"), second = parameters.state_slot("second_moment");
  for (size_t number = 0; number < kTrainedRoles; ++number) {
    const auto role = static_cast<Role>(number);
    if (!roles.has(role)) continue;
    const Tensor weights = parameters.run(role);
    const float decay = is_matrix(role) ? static_cast<float>(update.request.weight_decay) : 0;
    update.recorder.emit(op::AdamW{weights, parameters.gradient(weights), parameters.in(first, role, weights),
                                   parameters.in(second, role, weights), parameters.narrow(weights), decay,
                                   update.control});
  }
}

OptimizerDefinition adamw_optimizer() {
  return {adamw_state(Roles::all()), [](const Update& update) { record_adamw(update, Roles::all()); }};
}

}  // namespace spikefit
