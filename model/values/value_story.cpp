#include "model/values/value_story.hpp"

#include <fmt/format.h>

#include "model/readers.hpp"
#include "support/byte_size.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

using ScannedFiles = std::vector<const FileValues*>;

Value count_fact(std::uint64_t count) { return static_cast<std::int64_t>(count); }

std::string so_many(std::uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", with_commas(count), count == 1 ? one : several);
}

Diagnosis non_finite_story(const ScannedFiles& files) {
  const NonFiniteTensor& first = files[0]->non_finite[0];
  Strings paths;
  Strings names;
  std::uint64_t tensors = 0;
  for (const FileValues* file : files) {
    paths.push_back(file->path);
    tensors += file->non_finite_tensors;
    for (const NonFiniteTensor& tensor : file->non_finite) {
      if (names.size() < most_listed_faults) names.push_back(tensor.name);
    }
  }
  const NonFinite& found = first.found;
  Strings counts;
  if (found.nans > 0) counts.push_back(so_many(found.nans, "NaN", "NaNs"));
  if (found.infinities() > 0)
    counts.push_back(so_many(found.infinities(), "infinity", "infinities"));
  std::string summary =
      fmt::format("{} in {} has {} among its {}.", first.name, paths[0], join(counts, " and "),
                  first.encoding.is_quantized ? so_many(first.floats, "scale", "scales")
                                              : so_many(first.floats, "value", "values"));
  if (tensors > 1) {
    summary += fmt::format(" {} values that are not finite too.",
                           so_many(tensors - 1, "other tensor has", "other tensors have"));
  }
  const char* const remedy =
      first.encoding.is_quantized
          ? "Quantize the model again from sound weights. If those have such values too, train "
            "again from an earlier checkpoint."
      : found.nans == 0 && first.encoding.format == safetensors_encoding("F16").value().format
          ? "This type holds nothing above 65,504. Convert the model again, to bfloat16. If its "
            "source has infinities too, train again from an earlier checkpoint."
          : "Train again from an earlier checkpoint or, if the weights were sound before they were "
            "merged or converted, do that again.";
  return {.cause = Cause::corrupt_weights,
          .culprit = first.name,
          .summary = summary,
          .remedy = remedy,
          .facts = {{"damage", "not_finite"},
                    {"file", paths[0]},
                    {"tensor", first.name},
                    {"nans", count_fact(found.nans)},
                    {"infinities", count_fact(found.infinities())},
                    {"files", paths},
                    {"tensors", names},
                    {"tensor_count", count_fact(tensors)}}};
}

std::string stretch_sentence(const ZeroStretch& stretch, const std::string& path) {
  const std::string size = byte_size_text(stretch.bytes.size());
  const std::string tensors =
      stretch.tensors == 1
          ? stretch.tensor
          : fmt::format(
                "{} and the {} after it", stretch.tensor,
                stretch.tensors == 2 ? "tensor" : so_many(stretch.tensors - 1, "", "tensors"));
  const std::string begin = with_commas(stretch.bytes.begin);
  if (stretch.kind == Zeros::tail) {
    return fmt::format("{} ends in {} of zeros, as a stopped download does: from byte {}, in {}.",
                       path, size, begin, tensors);
  }
  const std::string range = fmt::format("bytes {} to {}", begin, with_commas(stretch.bytes.end));
  if (stretch.kind == Zeros::gap) {
    return fmt::format("{} has {} of zeros, as an unfinished download does: {}, in {}.", path, size,
                       range, tensors);
  }
  return fmt::format("{} has zeros for all or most of {}: {}.", path, tensors, range);
}

Diagnosis zeros_story(ScannedFiles files) {
  const auto is_from_download = [](const FileValues* file) {
    return file->zeros[0].kind != Zeros::blank_matrix;
  };
  std::ranges::stable_partition(files, is_from_download);
  const ZeroStretch& first = files[0]->zeros[0];
  Strings paths;
  Strings names;
  Strings tensors;
  std::uint64_t stretches = 0;
  std::uint64_t bytes = 0;
  for (const FileValues* file : files) {
    paths.push_back(file->path);
    names.push_back(file_name(file->path));
    stretches += file->zero_stretches;
    bytes += file->zero_bytes;
    for (const ZeroStretch& stretch : file->zeros) {
      if (tensors.size() < most_listed_faults) add_once(tensors, stretch.tensor);
    }
  }
  std::string summary = stretch_sentence(first, paths[0]);
  if (stretches > 1) {
    summary += fmt::format(" There are {} such stretches{}, of {} in all.", with_commas(stretches),
                           files.size() > 1 ? fmt::format(" in {} files", files.size()) : "",
                           byte_size_text(bytes));
  }
  // A downloader takes a file of the right length for a finished one.
  std::string remedy = fmt::format("Delete {} and download {} again.", join(names, ", "),
                                   files.size() == 1 ? "it" : "them");
  if (!is_from_download(files[0])) {
    remedy +=
        " If the source has these zeros too, it was saved without those weights: save or convert "
        "it again. If they are meant, give --allow serves-wrongly.";
  }
  return {.cause = Cause::corrupt_weights,
          .culprit = paths[0],
          .summary = summary,
          .remedy = remedy,
          .facts = {{"damage", "zeros"},
                    {"file", paths[0]},
                    {"tensor", first.tensor},
                    {"offset", count_fact(first.bytes.begin)},
                    {"length", count_fact(first.bytes.size())},
                    {"files", paths},
                    {"tensors", tensors},
                    {"stretch_count", count_fact(stretches)}}};
}

Diagnosis unread_story(const ScannedFiles& files) {
  const FileValues& first = *files[0];
  const bool is_pickle = is_weights_name(first.path) && !first.path.ends_with(".safetensors");
  Diagnosis limit = values_not_read(first.why_unread, is_pickle ? "Save the weights as safetensors."
                                                                : "Fix that, and check again.");
  limit.culprit = first.path;
  Strings paths;
  for (const FileValues* file : files) paths.push_back(file->path);
  limit.facts["unread_files"] = paths;
  return limit;
}

}  // namespace

ValueReport value_report(const std::vector<const FileValues*>& files) {
  ValueReport report;
  ScannedFiles unread;
  ScannedFiles with_zeros;
  ScannedFiles non_finite;
  for (const FileValues* file : files) {
    if (!file->why_unread.empty()) {
      unread.push_back(file);
      continue;
    }
    report.files.push_back(file->path);
    report.bytes += file->bytes;
    report.tensors += file->tensors;
    if (!file->zeros.empty()) with_zeros.push_back(file);
    if (!file->non_finite.empty()) non_finite.push_back(file);
  }
  if (!with_zeros.empty()) report.faults.push_back(zeros_story(with_zeros));
  if (!non_finite.empty()) report.faults.push_back(non_finite_story(non_finite));
  if (!unread.empty()) report.limit = unread_story(unread);
  return report;
}

Diagnosis values_not_read(const std::string& reason, const std::string& remedy) {
  return {.cause = Cause::not_judged,
          .summary = "archreg could not read the values: " + reason + ".",
          .remedy = remedy + " To judge all but the values, leave out --depth values."};
}

}  // namespace archreg
