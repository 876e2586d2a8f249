#include "model/file_choice.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>

#include "model/gguf_choice.hpp"
#include "model/readers.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::array head_kinds{"mtp", "dflash", "eagle3", "dspark"};

bool is_head_name(const std::string& path, const std::string& wanted) {
  return path.ends_with(".gguf") && std::ranges::any_of(head_kinds, [&](const std::string& kind) {
           return (wanted == "*" || contains(wanted, kind)) &&
                  contains(file_name(path), kind + "-");
         });
}

bool is_first_file_of_model(const std::string& path) {
  const auto shard = ShardName::parse(path);
  return path.ends_with(".gguf") && !contains_any(file_name(path), {"mmproj", "imatrix"}) &&
         !is_head_name(path, "*") && (!shard || shard->number == 1);
}

// A tag may be the end of a word, so that "F16" also finds a BF16 file, as it does for the engine.
std::string first_with_tag(const Strings& models, const std::string& tag) {
  const auto found = std::ranges::find_if(models, [&](const std::string& path) {
    return contains_any(lower_case(path), {lower_case(tag) + ".", lower_case(tag) + "-"});
  });
  return found != models.end() ? *found : "";
}

// The first number in the last word of the name: 4 for "m-Q4_K_M.gguf". Otherwise 0.
int bits_of_gguf(const std::string& path) {
  const auto shard = ShardName::parse(path);
  const std::string stem =
      shard ? shard->stem.substr(0, shard->stem.size() - 1) : path.substr(0, path.rfind('.'));
  const std::size_t mark = stem.find_last_of("-./");
  if (mark == std::string::npos || stem[mark] == '/') return 0;
  const std::size_t start = stem.find_first_of("0123456789", mark);
  if (start == std::string::npos) return 0;
  return parse_number<int>(stem.substr(start, stem.find_first_not_of("0123456789", start) - start))
      .value_or(0);
}

// The one in the nearest of the model's folder and those above it, and then the nearest in bits.
std::string projector_for(const Strings& paths, const std::string& model) {
  const auto folder_of = [](const std::string& path) {
    return path.substr(0, path.rfind('/') + 1);
  };
  Strings projectors;
  std::ranges::copy_if(paths, std::back_inserter(projectors), [&](const std::string& path) {
    return path.ends_with(".gguf") && contains(path, "mmproj") &&
           model.starts_with(folder_of(path));
  });
  if (projectors.empty()) return "";
  return std::ranges::min(projectors, {}, [&](const std::string& path) {
    return std::pair(-std::ssize(folder_of(path)),
                     std::abs(bits_of_gguf(path) - bits_of_gguf(model)));
  });
}

bool is_shard_of(const std::string& path, const std::string& first) {
  const auto shard = ShardName::parse(path);
  return path == first || (shard && shard->sibling(1) == first);
}

bool has_name_among(const Strings& paths, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return has(paths, name); });
}

}  // namespace

Strings FileChoice::words() const {
  return {std::to_string(static_cast<int>(part)), join(usual_quants, " "),
          wants_projector ? "projector" : "", heads};
}

FileChoice FileChoice::from_words(const Strings& words) {
  return {static_cast<Part>(parse_number<std::uint8_t>(words.at(0)).value_or(0)),
          split(words.at(1), " "), !words.at(2).empty(), words.at(3)};
}

ChosenGgufs choose_ggufs(const Strings& paths, const std::string& quant, const FileChoice& choice,
                         const std::string& name) {
  for (const std::string& path : paths) {
    if (path != "preset.ini" && !is_head_name(path, choice.heads)) continue;
    throw UsageError(fmt::format(
        "{} holds {}, which some versions of the engine would load and others not", name, path));
  }
  ChosenGgufs chosen{.is_first_choice = true};
  if (is_gguf_name(quant)) {
    if (has(paths, quant)) chosen.model = quant;
  } else {
    Strings models;
    std::ranges::copy_if(paths, std::back_inserter(models), is_first_file_of_model);
    for (const std::string& tag : quant.empty() ? choice.usual_quants : Strings{quant}) {
      chosen.model = first_with_tag(models, tag);
      if (!chosen.model.empty()) break;
      chosen.is_first_choice = false;
    }
    if (chosen.model.empty() && quant.empty() && !models.empty()) chosen.model = models[0];
  }
  if (choice.wants_projector && !chosen.model.empty())
    chosen.projector = projector_for(paths, chosen.model);
  return chosen;
}

Strings chosen_files(const Strings& paths, const std::string& quant, const FileChoice& choice,
                     const std::string& name) {
  using enum FileChoice::Part;
  Strings files = paths;
  const auto keep = [&](const auto& is_kept) { std::erase_if(files, std::not_fn(is_kept)); };
  if (choice.part == gguf) {
    const ChosenGgufs chosen = choose_ggufs(paths, quant, choice, name);
    if (chosen.model.empty() && std::ranges::none_of(paths, is_first_file_of_model))
      throw UsageError(name + " holds no model as a GGUF");
    if (chosen.model.empty()) throw UsageError(why_no_choice(name, quant, paths));
    keep([&](const auto& path) {
      return is_shard_of(path, chosen.model) || path == chosen.projector;
    });
  } else if (choice.part == any && !quant.empty()) {
    files = ggufs_of_quant(paths, quant);
    if (files.empty()) throw UsageError(why_no_choice(name, quant, paths));
  } else if (choice.part == any && is_gguf_folder(paths)) {
    keep(is_gguf_name);
  } else if (choice.part == tokenizer || choice.part == config || choice.part == code) {
    keep([](const auto& path) { return !is_gguf_name(path) && !is_weights_name(path); });
  } else if (is_gguf_folder(paths)) {
    throw UsageError(name +
                     " holds only GGUFs, and archreg does not judge how this engine loads those");
  } else {
    keep(std::not_fn(is_gguf_name));
  }
  if (files.empty()) throw UsageError(name + " holds no files");
  return files;
}

bool has_every_shard(const Strings& paths, const std::string& path) {
  const auto shard = ShardName::parse(path);
  for (unsigned number = 1; shard && number <= shard->count; ++number) {
    if (!has(paths, shard->sibling(number))) return false;
  }
  return true;
}

bool is_whole_download(const Strings& paths, FileChoice::Part part) {
  using enum FileChoice::Part;
  if (part == code)
    return std::ranges::any_of(paths, [](const auto& path) { return path.ends_with(".py"); });
  const bool has_tokenizer =
      has_name_among(paths, {"tokenizer.json", "tokenizer.model", "tekken.json", "vocab.json",
                             "vocab.txt", "spiece.model", "tiktoken.model"});
  if (part == tokenizer) return has_tokenizer;
  if (!has_name_among(paths, {"config.json", "params.json", "adapter_config.json"})) return false;
  if (part == config) return true;
  Strings own_weights;
  std::ranges::copy_if(paths, std::back_inserter(own_weights), [](const std::string& path) {
    return is_weights_name(path) && !contains(path, "/") && !contains(path, "args.");
  });
  return (has_tokenizer || part == weights) && !own_weights.empty() &&
         std::ranges::all_of(own_weights, std::bind_front(has_every_shard, std::cref(paths)));
}

}  // namespace archreg
