#include "request/fields.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/message.h"
#include "base/spelling.h"

namespace spikefit {
namespace {

using enum FieldType;

constexpr double kMaxSteps = 1e9;
constexpr std::string_view kId = "^[A-Za-z0-9][A-Za-z0-9._-]*$";

// clang-format off
const std::vector<Field>& table() {
  static const Message kIdHelp = message("valid_id", "an id of letters, digits, '.', '_' and '-'");
  static const std::vector<Field> fields = {
    {.name = "architecture", .member = &Request::architecture, .type = choice, .help = "The kind of block",
     .choices = {"dense_chronospike", "sparse_event_memory"}, .primary = true, .inherited = true},
    {.name = "d_model", .member = &Request::d_model, .type = integer, .help = "Channels in the residual stream",
     .minimum = 8, .maximum = 16384, .primary = true, .inherited = true, .size = true},
    {.name = "n_heads", .member = &Request::n_heads, .type = integer,
     .help = "Attention heads of a dense block; must divide d_model",
     .minimum = 1, .maximum = 16384, .primary = true, .inherited = true},
    {.name = "num_blocks", .member = &Request::num_blocks, .type = integer, .help = "Blocks in the model",
     .minimum = 1, .maximum = 256, .primary = true, .inherited = true, .size = true},
    {.name = "time_steps", .member = &Request::time_steps, .type = integer, .help = "Neuron time steps for each token",
     .minimum = 1, .maximum = 64, .primary = true, .inherited = true, .size = true},
    {.name = "batch_size", .member = &Request::batch_size, .type = integer, .help = "Windows in each step",
     .minimum = 1, .maximum = 65536, .primary = true, .size = true},
    {.name = "seq_len", .member = &Request::seq_len, .type = integer, .help = "Tokens in each window",
     .minimum = 2, .maximum = 32768, .primary = true, .size = true},
    {.name = "tokenizer", .member = &Request::tokenizer, .type = text,
     .help = "byte, a Hugging Face name, or an added tokenizer", .maximum = 200,
     .pattern = "^[A-Za-z0-9][A-Za-z0-9._-]*(/[A-Za-z0-9][A-Za-z0-9._-]*)?$",
     .pattern_help = message("valid_tokenizer_name", "a name such as byte or openai-community/gpt2"),
     .primary = true, .inherited = true},
    {.name = "neuron_type", .member = &Request::neuron_type, .type = choice, .help = "The neurons' dynamics",
     .choices = {"LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"}, .primary = true, .inherited = true},
    {.name = "learning_rate", .member = &Request::learning_rate, .type = number, .help = "The peak learning rate",
     .above_minimum = true, .primary = true},
    {.name = "optimizer", .member = &Request::optimizer, .type = choice,
     .help = "muon learns more from each step; it is for dense_chronospike only", .choices = {"adamw", "muon"}},
    {.name = "steps", .member = &Request::steps, .type = integer, .help = "Optimizer steps; give this or epochs",
     .minimum = 1, .maximum = kMaxSteps,
     .default_rule = message("default_steps", "1,000 unless epochs is given"), .nullable = true},
    {.name = "epochs", .member = &Request::epochs, .type = integer,
     .help = "Passes over the training text; give this or steps", .minimum = 1, .maximum = 1e6, .nullable = true},
    {.name = "device", .member = &Request::device, .type = choice, .help = "Where to train", .choices = {"cuda", "cpu"},
     .default_rule = message("default_device", "DEVICE, else cuda on a host with an NVIDIA driver, else cpu")},
    {.name = "gpu", .member = &Request::gpu, .type = text,
     .help = "The card: its index or UUID, or any for the one with the most free memory", .maximum = 95,
     .pattern = "^(any|0|[1-9][0-9]{0,3}|(GPU|MIG)-[0-9A-Za-z/-]+)$",
     .pattern_help = message("valid_gpu", "a card's index, its UUID, or any"),
     .default_rule = message("default_gpu", "the first visible card"), .nullable = true, .index = true},
    {.name = "precision", .member = &Request::precision, .type = choice,
     .help = "mixed multiplies in 8 or 16 bits and keeps the weights in fp32", .choices = {"mixed", "fp32"}},
    {.name = "micro_batch_size", .member = &Request::micro_batch_size, .type = integer,
     .help = "Take the same gradient in slices of this many windows, in less memory",
     .minimum = 1, .maximum = 65536,
     .default_rule = message("default_micro_batch_size", "batch_size"), .size = true},
    {.name = "connectivity", .member = &Request::connectivity, .type = number,
     .help = "The share of its inputs that each output reads; sparse_event_memory only",
     .maximum = 1, .above_minimum = true, .inherited = true},
    {.name = "threshold", .member = &Request::threshold, .type = number,
     .help = "Divides every neuron's current, so a higher one fires less", .above_minimum = true, .inherited = true},
    {.name = "leak", .member = &Request::leak, .type = number,
     .help = "The share of its potential that a neuron keeps from one time step to the next; LIF only",
     .maximum = 1, .inherited = true},
    {.name = "firing_penalty", .member = &Request::firing_penalty, .type = number,
     .help = "Times the mean firing rate, this is added to the gradient but not to the reported loss"},
    {.name = "dropout", .member = &Request::dropout, .type = number,
     .help = "The share of the neurons before each residual matrix that a training step silences", .maximum = 0.9},
    {.name = "dataset", .member = &Request::dataset, .type = text, .help = "The id of an uploaded text", .maximum = 128,
     .pattern = kId, .pattern_help = kIdHelp,
     .default_rule = message("default_dataset", "the built-in sample"), .nullable = true},
    {.name = "validation_fraction", .member = &Request::validation_fraction, .type = number,
     .help = "The share held out from the end of the text", .maximum = 0.5},
    {.name = "validation_dataset", .member = &Request::validation_dataset, .type = text,
     .help = "The id of a text to validate on, in place of validation_fraction", .maximum = 128,
     .pattern = kId, .pattern_help = kIdHelp, .nullable = true},
    {.name = "eval_every", .member = &Request::eval_every, .type = integer, .help = "Steps between validations",
     .minimum = 1, .maximum = kMaxSteps,
     .default_rule = message("default_eval_every", "often enough to cost about 5% of the run"), .nullable = true},
    {.name = "eval_tokens", .member = &Request::eval_tokens, .type = integer,
     .help = "The most tokens that the final validation reads", .minimum = 1, .maximum = kMaxExact},
    {.name = "name", .member = &Request::name, .type = text, .help = "A label for lists and charts", .maximum = 200,
     .pattern = R"(^[^\x00-\x1f\x7f]*$)", .pattern_help = message("valid_line", "one line of text"), .nullable = true},
    {.name = "base_model_id", .member = &Request::base_model_id, .type = text,
     .help = "Continue from this model, or from this job's last checkpoint", .maximum = 128,
     .pattern = kId, .pattern_help = kIdHelp, .nullable = true},
    {.name = "seed", .member = &Request::seed, .type = integer, .help = "Seeds the weights and the windows",
     .maximum = kMaxExact},
    {.name = "weight_decay", .member = &Request::weight_decay, .type = number, .help = "The weights' decay, on matrices only"},
    {.name = "warmup_steps", .member = &Request::warmup_steps, .type = integer,
     .help = "Steps of linear warm-up before the cosine", .maximum = kMaxSteps,
     .default_rule = message("default_warmup_steps", "a tenth of the steps, up to 100"), .nullable = true},
    {.name = "grad_clip", .member = &Request::grad_clip, .type = number,
     .help = "The largest global gradient norm; 0 turns clipping off"},
    {.name = "checkpoint_every", .member = &Request::checkpoint_every, .type = integer,
     .help = "Steps between checkpoints", .minimum = 1, .maximum = kMaxSteps,
     .default_rule = message("default_checkpoint_every", "by the clock, at least every 5 minutes"), .nullable = true},
  };
  return fields;
}
// clang-format on

template <typename Enum>
std::string_view choice_name(std::string_view field, Enum value) {
  return find_field(field)->choices.at(static_cast<size_t>(value));
}

}  // namespace

std::string Field::flag() const {
  std::string flag = "--" + std::string(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

Message Field::valid_values() const {
  if (type == choice) return message("valid_choice", "one of {choices}", fmt::to_string(fmt::join(choices, ", ")));
  if (type == boolean) return message("valid_boolean", "true or false");
  if (type == text && pattern.empty()) return message("valid_any_text", "text");
  if (type == text) return message("valid_text", "{form}, of up to {maximum} characters", pattern_help, maximum);
  if (type == integer) {
    return message("valid_integer", "a whole number from {minimum} to {maximum}",
                   with_commas(static_cast<int64_t>(minimum)), with_commas(static_cast<int64_t>(maximum)));
  }
  if (!has_maximum()) {
    return above_minimum ? message("valid_above", "a finite number above {minimum}", minimum)
                         : message("valid_from", "a finite number from {minimum} up", minimum);
  }
  return above_minimum ? message("valid_above_up_to", "a number above {minimum} up to {maximum}", minimum, maximum)
                       : message("valid_from_up_to", "a number from {minimum} up to {maximum}", minimum, maximum);
}

std::span<const Field> request_fields() { return table(); }

const Field* find_field(std::string_view name) {
  const auto found = std::ranges::find(table(), name, &Field::name);
  return found == table().end() ? nullptr : &*found;
}

std::string_view to_string(Architecture value) { return choice_name("architecture", value); }
std::string_view to_string(NeuronType value) { return choice_name("neuron_type", value); }
std::string_view to_string(Device value) { return choice_name("device", value); }
std::string_view to_string(Precision value) { return choice_name("precision", value); }

}  // namespace spikefit
