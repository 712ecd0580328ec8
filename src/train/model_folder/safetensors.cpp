#include "train/model_folder/safetensors.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "model/plan/plan.h"
#include "model/stored.h"
#include "train/tensor_runs.h"

// The format: the header's length in 8 bytes, a JSON header of {name: {dtype, shape, data_offsets}}, then the data.
namespace spikefit {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr const char* kMetadata = "__metadata__";

const char* dtype(const TensorInfo& tensor) { return tensor.is_index ? "I32" : "F32"; }

bool all_finite(std::span<const float> values) {
  constexpr uint32_t kExponent = 0x7f800000;
  uint32_t any = 0;
  for (const float value : values) any |= (std::bit_cast<uint32_t>(value) & kExponent) == kExponent ? 1 : 0;
  return any == 0;
}

// The header has its length in front, and is padded so that the data is aligned.
std::string make_header(const std::vector<TensorInfo>& tensors, Slot slot) {
  Json header = {{kMetadata, {{"format", "pt"}}}};
  int64_t offset = 0;
  for (const TensorInfo& tensor : tensors) {
    if (!tensor.has(slot)) continue;
    const int64_t end = offset + tensor_bytes(tensor);
    header[tensor.name] = {{"dtype", dtype(tensor)}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = dump_json(header);
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

// A file that is being read, and the path that messages show for it.
struct Input {
  const InputFile& bytes;
  fs::path label;
};

[[noreturn]] void refuse(const Input& file, const Message& cause) {
  fail(ErrorKind::damaged, "model_file_damaged", "{path} is damaged: {cause}", file.label.string(), cause);
}

std::string read_header(const Input& file) {
  const auto read_start = [&](void* data, size_t bytes) {
    if (std::cmp_less(file.bytes.size(), bytes))
      fail(ErrorKind::damaged, "file_cut_off", "{path} is cut off.", file.label.string());
    file.bytes.read_at(0, data, bytes);
  };
  uint64_t length = 0;
  read_start(&length, kLengthBytes);
  if (length > kMaxJsonBytes)
    refuse(file, message("safetensors_no_header", "it does not start with a safetensors header."));
  std::string header(kLengthBytes + length, '\0');
  read_start(header.data(), header.size());
  return header;
}

// Where the tensor's data starts, once its entry is seen to agree with the model.
uint64_t checked_offset(const Input& file, const Json& header, const TensorInfo& tensor) {
  const auto entry = header.find(tensor.name);
  if (entry == header.end() || !entry->is_object())
    refuse(file, message("tensor_missing", "it has no tensor {tensor}.", tensor.name));
  for (const auto& [key, wanted] : {std::pair<const char*, Json>{"dtype", dtype(tensor)}, {"shape", tensor.shape}}) {
    const Json found = entry->value(key, Json());
    if (found == wanted) continue;
    refuse(file, message("tensor_differs", "{tensor} has {key} {found:.60}, not {wanted}.", tensor.name, key,
                         dump_json(found), dump_json(wanted)));
  }
  const Json ends = entry->value("data_offsets", Json());
  const bool is_range = ends.is_array() && ends.size() == 2 && ends[0].is_number_unsigned() &&
                        ends[1].is_number_unsigned() && ends[0] <= ends[1];
  if (!is_range || ends[1].get<uint64_t>() - ends[0].get<uint64_t>() != static_cast<uint64_t>(tensor_bytes(tensor))) {
    refuse(file,
           message("tensor_offsets_invalid", "the data_offsets of {tensor} do not match its shape.", tensor.name));
  }
  return ends[0];
}

// The engine's tensor numbers in the order of their data, which must fill the rest of the file exactly.
std::vector<size_t> stored_order(const Input& file, std::string_view header_bytes,
                                 const std::vector<TensorInfo>& tensors, Slot slot) {
  Json header =
      parse_json(header_bytes.substr(kLengthBytes), "The header of " + file.label.string(), ErrorKind::damaged);
  if (!header.is_object()) refuse(file, message("safetensors_header_not_object", "its header is not a JSON object."));
  std::vector<std::pair<uint64_t, size_t>> places;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].has(slot)) places.emplace_back(checked_offset(file, header, tensors[i]), i);
  }
  if (header.size() - header.count(kMetadata) != places.size())
    refuse(file, message("tensors_extra", "it has tensors that the model has not."));

  std::ranges::sort(places);
  std::vector<size_t> order;
  uint64_t end = 0;
  for (const auto& [offset, i] : places) {
    if (offset != end)
      refuse(file, message("tensor_misplaced", "{tensor} overlaps another tensor, or follows a gap.", tensors[i].name));
    end += tensor_bytes(tensors[i]);
    order.push_back(i);
  }
  end += header_bytes.size();
  if (std::cmp_not_equal(end, file.bytes.size()))
    refuse(file, message("safetensors_size_differs", "it has {found} bytes, not {wanted}.", file.bytes.size(), end));
  return order;
}

// Calls `take(tensor, first row, rows, data)` for each run of checked values, in the file's order. Returns its digest.
template <typename Take>
std::string read_tensors(const Input& file, const std::string& header, const std::vector<TensorInfo>& tensors,
                         Slot slot, const Take& take) {
  Sha256 digest;
  digest.add(header);
  TensorRuns runs;
  int64_t offset = std::ssize(header);
  for (const size_t i : stored_order(file, header, tensors, slot)) {
    runs.for_each(tensors[i], [&](int64_t first, int64_t count, std::span<float> data) {
      file.bytes.read_at(offset, data.data(), data.size_bytes());
      offset += std::ssize(data) * kElementBytes;
      digest.add(data.data(), data.size_bytes());
      if (!tensors[i].is_index && !all_finite(data))
        refuse(file, message("tensor_not_finite", "{tensor} is not finite.", tensors[i].name));
      try {
        take(i, first, count, data);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::damaged) refuse(file, error.message());
        throw;
      }
    });
  }
  return digest.finish();
}

}  // namespace

std::string write_safetensors(const Engine& engine, Slot slot, AtomicFile& file) {
  Sha256 digest;
  const auto put = [&](const void* data, size_t bytes) {
    digest.add(data, bytes);
    file.write(data, bytes);
  };
  const auto& tensors = engine.tensors();
  const std::string header = make_header(tensors, slot);
  put(header.data(), header.size());

  TensorRuns runs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].has(slot)) continue;
    runs.for_each(tensors[i], [&](int64_t first, int64_t count, std::span<float> data) {
      engine.read(i, slot, first, count, data.data());
      if (!tensors[i].is_index && !all_finite(data)) {
        fail(ErrorKind::diverged, "weights_not_finite",
             "Training diverged: {tensor} is not finite, and was not saved. Try a lower learning_rate.",
             tensors[i].name);
      }
      put(data.data(), data.size_bytes());
    });
  }
  return digest.finish();
}

std::string read_safetensors(const InputFile& file, Slot slot, Engine& engine) {
  const Input input{file, file.path()};
  return read_tensors(input, read_header(input), engine.tensors(), slot,
                      [&](size_t tensor, int64_t first, int64_t count, std::span<const float> data) {
                        engine.write(tensor, slot, first, count, data.data());
                      });
}

std::string copy_safetensors(const InputFile& file, const fs::path& label, const Spec& spec, AtomicFile& copy) {
  const Plan plan(spec, Plan::Keep::sizes);
  const std::vector<Parameter>& parameters = plan.parameters.declared;
  std::vector<TensorInfo> tensors;
  tensors.reserve(parameters.size());
  for (const Parameter& parameter : parameters) tensors.push_back(describe(parameter, plan.parameters));

  const Input input{file, label};
  const std::string header = read_header(input);
  copy.write(header);
  return read_tensors(input, header, tensors, Slot::weights,
                      [&](size_t tensor, int64_t first, int64_t count, std::span<const float> data) {
                        if (tensors[tensor].is_index) check_index(parameters[tensor], first, count, data.data());
                        copy.write(data.data(), data.size_bytes());
                      });
}

}  // namespace spikefit
