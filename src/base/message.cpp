#include "base/message.h"

#include <fmt/format.h>

#include <algorithm>

fmt::format_context::iterator fmt::formatter<spikefit::Message>::format(const spikefit::Message& message,
                                                                        format_context& context) const {
  return formatter<string_view>::format(message.text, context);
}

namespace spikefit {

Message format_message(std::string_view code, std::string_view sentence, std::span<const std::string_view> names,
                       fmt::format_args values, std::span<const Message* const> nested) {
  Message result{std::string(code), {}, {}};
  const auto add_field = [&](std::string_view name, std::string_view format) {
    const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
    const std::string shown = fmt::vformat(fmt::format("{{{}{}}}", index, format), values);
    result.text += shown;
    if (index < result.arguments.size()) return;
    result.arguments.push_back({std::string(name), nested[index] != nullptr ? *nested[index] : Message{{}, shown, {}}});
  };
  split_sentence(sentence, [&](std::string_view text) { result.text += text; }, add_field);
  return result;
}

}  // namespace spikefit
