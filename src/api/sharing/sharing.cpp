// Importing, exporting and downloading models.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "api/inference.h"
#include "api/local.h"
#include "api/sharing/transformers.h"
#include "base/error.h"
#include "jobs/launch/destination.h"
#include "jobs/store/imports.h"
#include "request/values.h"
#include "train/model_folder/files.h"

namespace spikefit {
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

// A folder's files, some on disk and some in memory, as a tar.
struct Tar {
  std::string folder;
  std::vector<InputFile> stored;
  Attachments made;

  int64_t bytes() const {
    int64_t total = 2 * kTarBlock;
    for (const InputFile& file : stored) total += kTarBlock + file.size() + tar_padding(file.size());
    for (const auto& [name, text] : made) total += kTarBlock + std::ssize(text) + tar_padding(std::ssize(text));
    return total;
  }

  void write(const api::ByteSink& sink) const {
    std::string buffer(size_t{256} << 10, '\0');
    for (const InputFile& file : stored) {
      const int64_t size = file.size();
      sink(tar_header(folder + "/" + file.path().filename().string(), size, jobs::now()));
      for (int64_t done = 0; done < size; done += std::ssize(buffer)) {
        const auto piece = static_cast<size_t>(std::min(size - done, std::ssize(buffer)));
        file.read_at(done, buffer.data(), piece);
        sink({buffer.data(), piece});
      }
      if (tar_padding(size) > 0) sink(std::string(tar_padding(size), '\0'));
    }
    for (const auto& [name, text] : made) {
      sink(tar_header(fmt::format("{}/{}", folder, name), std::ssize(text), jobs::now()));
      sink(text + std::string(tar_padding(std::ssize(text)), '\0'));
    }
    sink(std::string(2 * kTarBlock, '\0'));
  }
};

}  // namespace

ImportedModel import_model(const fs::path& path, bool edited) {
  const jobs::ModelSummary model = jobs::import_path(path, edited);
  return {model.model_id, model.changed_files};
}

void export_model(const std::string& model, const fs::path& out, ModelFormat format) {
  const ModelFolder folder = api::find_stored(model, true).folder;
  if (format == ModelFormat::spikefit) return jobs::export_model(folder, jobs::check_destination(out, folder.path()));
  const fs::path checked = jobs::check_destination(out);
  jobs::export_weights(folder, api::transformers_files(folder), checked);
}

ModelFormat api::model_format(const std::string& name) {
  const Field field{.name = "format", .type = FieldType::choice, .choices = {"spikefit", "transformers"}};
  return parse_value(field, name) == "spikefit" ? ModelFormat::spikefit : ModelFormat::transformers;
}

Json api::import_model(const std::function<void(const ByteSink&)>& body, bool edited) {
  return wire::write(jobs::import_upload(body, edited));
}

Json api::model_in_folder(const fs::path& path) {
  const ModelFolder folder(path);
  folder.verify();
  Json model = wire::write(jobs::summary_of(folder));
  model["model_id"] = nullptr;
  return model;
}

api::Download api::download_model(const std::string& model_id, const std::string& format) {
  model(model_id);
  const ModelFolder folder(jobs::model_folder(model_id));
  folder.verify();
  const auto tar = std::make_shared<Tar>(Tar{model_id});
  if (model_format(format) == ModelFormat::spikefit) {
    for (const std::string& name : folder.file_names()) tar->stored.emplace_back(folder.path() / name);
  } else {
    tar->folder += "-transformers";
    tar->stored.emplace_back(folder.path() / model_files::kWeights);
    tar->made = transformers_files(folder);
  }
  return {tar->folder + ".tar", tar->bytes(), [tar](const ByteSink& sink) { tar->write(sink); }};
}

}  // namespace spikefit
