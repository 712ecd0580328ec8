#include "jobs/store/models.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "api/answers.h"
#include "api/local.h"
#include "api/options.h"
#include "jobs/launch/destination.h"

namespace spikefit::api {
namespace {

constexpr int64_t kTarBlock = 512;

int64_t tar_padding(int64_t bytes) { return -bytes & (kTarBlock - 1); }

// A ustar header. Writing it here gives the archive's length beforehand, and keeps libarchive out of start-up.
std::string tar_header(const std::string& name, int64_t bytes, int64_t time) {
  std::string header(kTarBlock, '\0');
  const auto put = [&](size_t offset, std::string_view text) { header.replace(offset, text.size(), text); };
  put(0, name);
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  if (bytes < int64_t{1} << 33) {
    put(124, fmt::format("{:011o}", bytes));
  } else {  // Past eleven octal digits, a size is in base 256.
    header[124] = '\x80';
    for (int byte = 0; byte < 8; ++byte) header[135 - byte] = static_cast<char>(bytes >> (8 * byte));
  }
  put(136, fmt::format("{:011o}", time));
  put(148, "        0");  // The checksum counts as spaces; then the type, a plain file.
  put(257, "ustar");
  put(263, "00");
  const auto add = [](int sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  put(148, fmt::format("{:06o}{}", std::accumulate(header.begin(), header.end(), 0, add), '\0'));
  return header;
}

void write_tar(const std::string& folder, const std::vector<InputFile>& files, const ByteSink& sink) {
  std::string buffer(size_t{256} << 10, '\0');
  for (const InputFile& file : files) {
    const int64_t size = file.size();
    sink(tar_header(folder + "/" + file.path().filename().string(), size, jobs::now()));
    for (int64_t done = 0; done < size; done += std::ssize(buffer)) {
      const auto bytes = static_cast<size_t>(std::min(size - done, std::ssize(buffer)));
      file.read_at(done, buffer.data(), bytes);
      sink({buffer.data(), bytes});
    }
    if (tar_padding(size) > 0) sink(std::string(tar_padding(size), '\0'));
  }
  sink(std::string(2 * kTarBlock, '\0'));
}

}  // namespace

Json models(const Page& page) {
  check_page(page);
  jobs::Database store;
  return wire::write(
      ModelList{jobs::list_models(store, page.limit, page.offset), jobs::count_models(store), page.limit, page.offset});
}

Json model(const std::string& model_id) {
  jobs::Database store;
  return wire::write(jobs::find_model(store, model_id));
}

Json delete_model(const std::string& model_id) {
  jobs::Database store;
  jobs::delete_model(store, model_id);
  return wire::write(Deleted{model_id});
}

Download download_model(const std::string& model_id) {
  model(model_id);
  const ModelFolder folder(jobs::model_folder(model_id));
  folder.verify();
  const auto files = std::make_shared<std::vector<InputFile>>();
  int64_t bytes = 2 * kTarBlock;
  for (const std::string& name : folder.file_names()) {
    const int64_t size = files->emplace_back(folder.path() / name).size();
    bytes += kTarBlock + size + tar_padding(size);
  }
  return {model_id + ".tar", bytes, [model_id, files](const ByteSink& sink) { write_tar(model_id, *files, sink); }};
}

void export_model(const std::string& id, const fs::path& out) {
  jobs::Database store;
  const jobs::StoredModel stored = jobs::open_model(store, id);
  jobs::export_model(stored.folder, jobs::check_destination(out, stored.folder.path()));
}

Json to_json(const Evaluation& evaluation) {
  Json rates = Json::object();
  for (const auto& [name, rate] : evaluation.layers) rates[name] = rate;
  return {{"loss", evaluation.loss},
          {"perplexity", evaluation.perplexity},
          {"bits_per_byte", evaluation.bits_per_byte},
          {"firing_rates", std::move(rates)},
          {"synaptic_operations_per_token", evaluation.synaptic_operations_per_token},
          {"tokens", evaluation.tokens},
          {"seq_len", evaluation.seq_len},
          {"text_summary", evaluation.text_summary}};
}

}  // namespace spikefit::api
