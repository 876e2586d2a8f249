#include "deployment/dockerfile.hpp"

#include <nlohmann/json.hpp>

#include "deployment/commands.hpp"
#include "deployment/compose_text.hpp"
#include "deployment/mounts.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

namespace archreg {
namespace {

// A list in JSON is the command itself. Anything else is a line for a shell.
Strings command_in(const std::string& text) {
  const Json list = parse_json(text).value_or(Json());
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string))
    return {"/bin/sh", "-c", text};
  Strings words;
  for (const Json& word : list) words.push_back(without_mark_bytes(word.get<std::string>()));
  return words;
}

class DockerfileReader {
 public:
  DockerfileReader(Survey& survey, const std::string& context, const Variables& given)
      : survey_(survey), context_(context), given_(given) {}

  void read(const std::string& instruction, const std::string& rest, const FileLine& place) {
    survey_.spend(1 + image_.variables.size() / 8, place);
    if (instruction == "CMD") {
      image_.arguments = command_in(rest);
      has_own_arguments_ = true;
    } else if (instruction == "ENTRYPOINT") {
      image_.entry_point = command_in(rest);
      if (!has_own_arguments_) image_.arguments.clear();
    } else if (instruction == "RUN") {
      const Site site{.image = image_.base,
                      .folder = image_.folder.empty() ? "/" : image_.folder,
                      .mounts = image_.copies};
      for (const std::string& command : split(rest, ";&|"))
        std::ranges::move(packages_installed_by(survey_, words_of(command, place), site),
                          std::back_inserter(image_.installed));
    } else if (Strings words = words_of(rest, place); !words.empty()) {
      std::erase_if(words, [](const std::string& word) { return word.starts_with("--"); });
      if (instruction == "FROM" && !words.empty()) begin_stage(words);
      if (instruction == "WORKDIR" && !words.empty())
        image_.folder = path_from(image_.folder, words[0]);
      if (instruction == "ENV" || instruction == "ARG") set(words, instruction == "ENV");
      if (instruction == "COPY" && !contains(rest, "--from")) copy(words);
    }
    if (!stage_.empty() && instruction != "FROM") stages_[stage_] = image_;
  }

  BuiltImage take() { return std::move(image_); }

 private:
  Strings words_of(const std::string& text, const FileLine& place) {
    const VariableLookup lookup = [&](const std::string& name) -> std::optional<std::string> {
      for (const Variables* each : {&image_.variables, &arguments_}) {
        if (each->contains(name)) return each->at(name);
      }
      return std::nullopt;
    };
    const std::string filled = interpolate(survey_, text, lookup, place);
    return split_command(filled).value_or(split(filled, " \t"));
  }

  void begin_stage(const Strings& words) {
    image_ = stages_.contains(words[0]) ? stages_[words[0]] : BuiltImage{words[0]};
    stage_ = words.size() == 3 ? words[2] : "";
    has_own_arguments_ = false;
    if (!stage_.empty()) stages_[stage_] = image_;
  }

  void set(const Strings& words, bool is_kept) {
    for (const std::string& word : words) {
      const std::string name = word.substr(0, word.find('='));
      const std::string value = word.substr(std::min(name.size() + 1, word.size()));
      if (is_kept && name == word) {
        image_.variables[name] = join({words.begin() + 1, words.end()}, " ");
        return;
      }
      if (is_kept || name != word) (is_kept ? image_.variables : arguments_)[name] = value;
      if (!is_kept && given_.contains(name)) arguments_[name] = given_.at(name);
    }
  }

  void copy(const Strings& words) {
    for (std::size_t index = 0; index + 1 < words.size(); ++index) {
      const std::string source = path_from(context_, words[index]);
      const bool goes_into =
          !is_folder(source) && (words.back().ends_with('/') || words.back() == ".");
      image_.copies.push_back({path_from(image_.folder.empty() ? "/" : image_.folder,
                                         words.back() + (goes_into ? "/" + file_name(source) : "")),
                               source});
    }
  }

  Survey& survey_;
  const std::string& context_;
  const Variables& given_;
  Variables arguments_;
  BuiltImage image_;
  std::map<std::string, BuiltImage> stages_;
  std::string stage_;
  bool has_own_arguments_ = false;
};

}  // namespace

BuiltImage read_dockerfile(Survey& survey, const std::string& text, const std::string& file,
                           const std::string& context, const Variables& build_arguments) {
  DockerfileReader reader(survey, context, build_arguments);
  std::string whole;
  std::string document_end;
  FileLine place{file, 0};
  for (const std::string& each : split(text, "\n", EmptyPieces::keep)) {
    ++place.line;
    const std::string_view line = trim(each);
    if (line.empty() || line.starts_with('#')) continue;
    whole += line;
    if (line.ends_with('\\')) {
      whole.back() = ' ';
      continue;
    }
    static const Pattern document(R"(\s<<-?["']?(\w+))");
    if (document_end.empty()) document_end = document.first_group(whole);
    if (line == document_end) document_end.clear();
    if (!document_end.empty()) {
      whole += " ; ";
      continue;
    }
    const std::size_t end = std::min(whole.find_first_of(" \t"), whole.size());
    reader.read(upper_case(whole.substr(0, end)), std::string(trim(whole.substr(end))), place);
    whole.clear();
  }
  return reader.take();
}

}  // namespace archreg
