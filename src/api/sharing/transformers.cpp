#include "api/sharing/transformers.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "base/json.h"
#include "jobs/store/models.h"
#include "text/tokenizers/vocabulary.h"
#include "train/model_folder/files.h"

// From embedded.s.in: reference/model.py and reference/modeling_spikefit.py.
extern "C" const char spikefit_reference_model[];
extern "C" const char spikefit_transformers_model[];

namespace spikefit::api {
namespace {

using namespace model_files;
// Unlike Json, it finds a key of a large vocabulary quickly.
using SortedJson = nlohmann::json;

struct ExportedTokenizer {
  std::string json;
  std::optional<std::string> end_token;
  std::optional<std::string> padding_token;
  std::optional<int64_t> stop_id;  // Where generation stops.
  std::optional<int64_t> padding_id;
};

// The character that stands for a byte in a byte-level vocabulary. Printable bytes stand for themselves, and the others
// take the characters from U+0100 on, in order.
std::string byte_character(int byte) {
  const auto is_printable = [](int value) { return (value > ' ' && value <= '~') || (value > 0xa0 && value != 0xad); };
  int code = is_printable(byte) ? byte : 0x100;
  for (int earlier = 0; !is_printable(byte) && earlier < byte; ++earlier) code += is_printable(earlier) ? 0 : 1;
  if (code < 0x80) return {static_cast<char>(code)};
  return {static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 0x3f))};
}

// Each byte's id is its value. Tools need an end token and a padding token, and the NUL character serves as both, since
// that changes no text's ids.
ExportedTokenizer byte_tokenizer() {
  const std::string nul(1, '\0');
  Json vocabulary = {{nul, 0}};
  for (int byte = 1; byte < text::kByteVocabulary; ++byte) vocabulary[byte_character(byte)] = byte;
  const Json bytes = {
      {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
  const Json json = {{"version", "1.0"},
                     {"added_tokens", Json::array({text::special_token(0, nul)})},
                     {"pre_tokenizer", bytes},
                     {"decoder", bytes},
                     {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}};
  return {dump_json(json), nul, nul, std::nullopt, 0};
}

std::optional<std::string> token_with_id(const SortedJson& tokenizer, int64_t id) {
  for (const SortedJson& added : tokenizer.value("added_tokens", SortedJson::array())) {
    if (added.at("id") == id) return added.at("content").get<std::string>();
  }
  const SortedJson& vocabulary = tokenizer.at("model").at("vocab");
  // A Unigram model has a list of pieces and their scores.
  if (vocabulary.is_array() && id >= 0) return vocabulary.at(id).at(0).get<std::string>();
  for (const auto& [token, its_id] : vocabulary.items()) {
    if (its_id == id) return token;
  }
  return std::nullopt;
}

ExportedTokenizer own_tokenizer(const std::string& json, const text::LoadedTokenizer& loaded) {
  SortedJson tokenizer = SortedJson::parse(json);
  // spikefit ignores these settings, so the model has never seen what they do to a text.
  for (const char* setting : {"truncation", "padding", "post_processor"}) tokenizer[setting] = nullptr;
  if (tokenizer["model"].contains("dropout")) tokenizer["model"]["dropout"] = nullptr;
  const auto if_any = [](int64_t id) { return id < 0 ? std::nullopt : std::optional(id); };
  const int64_t end = loaded.separator_id();
  const int64_t padding = end < 0 ? loaded.unknown_id() : end;
  return {tokenizer.dump(), token_with_id(tokenizer, end), token_with_id(tokenizer, padding), if_any(end),
          if_any(padding)};
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Beside the reference it imports `model` as a module of its own, and in the exported folder as a sibling.
std::string modeling_code() {
  constexpr std::string_view kImport = "\nfrom ";
  std::string code = spikefit_transformers_model;
  return code.insert(code.find(std::string(kImport) + "model import") + kImport.size(), ".");
}

}  // namespace

Attachments transformers_files(const ModelFolder& model) {
  const text::Tokenizer own = jobs::tokenizer_of(model);
  const ExportedTokenizer tokenizer =
      own.is_byte() ? byte_tokenizer() : own_tokenizer(model.attachments().at(kTokenizer), own.vocabulary()->loaded());
  const Json ids = {{"eos_token_id", or_null(tokenizer.stop_id)}, {"pad_token_id", or_null(tokenizer.padding_id)}};

  // spikefit's own keys stay, so that the folder can be imported again after training elsewhere.
  Json config = Json::parse(config_text(model.config()));
  config.update(ids);
  config.update({{"model_type", "spikefit"},
                 {"architectures", Json::array({"SpikefitForCausalLM"})},
                 {"auto_map",
                  {{"AutoConfig", "modeling_spikefit.SpikefitConfig"},
                   {"AutoModelForCausalLM", "modeling_spikefit.SpikefitForCausalLM"}}},
                 // Without a version, transformers warns that any large tokenizer may be a faulty one of Mistral's.
                 {"transformers_version", "5.0.0"},
                 {"dtype", "float32"},
                 {"max_position_embeddings", model.config().request.seq_len},
                 {"tie_word_embeddings", false}});
  Json generation = ids;
  generation["use_cache"] = false;
  const Json roles = {{"tokenizer_class", "PreTrainedTokenizerFast"},
                      {"eos_token", or_null(tokenizer.end_token)},
                      {"pad_token", or_null(tokenizer.padding_token)},
                      {"padding_side", "left"},
                      {"clean_up_tokenization_spaces", false},
                      {"model_input_names", Json::array({"input_ids", "attention_mask"})}};
  return {{kConfig, dump_json(config, 2) + "\n"}, {"generation_config.json", dump_json(generation, 2) + "\n"},
          {kTokenizer, tokenizer.json},           {kTokenizerConfig, dump_json(roles, 2) + "\n"},
          {"model.py", spikefit_reference_model}, {"modeling_spikefit.py", modeling_code()}};
}

}  // namespace spikefit::api
