#include "deployment/containers.hpp"

#include <fmt/format.h>

#include <utility>

#include "support/files.hpp"

namespace archreg {
namespace {

// Such programs stand beside an engine, and are often named after it.
bool is_companion(const std::string& name) {
  static const Strings kinds = split(
      "router gateway proxy exporter bench benchmark ui webui operator controller sim simulator "
      "client monitor dashboard scheduler sidecar epp playground swap agent app frontend",
      " ");
  return std::ranges::any_of(split(lower_case(name), "-_./"),
                             [](const std::string& word) { return has(kinds, word); });
}

const ContainerGuide* engine_hinted_by(const Survey& survey, const std::string& text) {
  const auto found = std::ranges::find_if(
      survey.guides, [&](const ContainerGuide& each) { return each.is_hinted_by(text); });
  return found != survey.guides.end() ? &*found : nullptr;
}

// As opposed to a command of their own.
bool are_bare(const Strings& arguments) {
  const std::string& first = arguments.at(0);
  return first.starts_with('-') ||
         (contains(first, "/") && !contains(first, "bin/") && !first.ends_with(".sh") &&
          !first.ends_with(".py") && !contains(file_name(first), "serve"));
}

class ContainerReader {
 public:
  ContainerReader(Survey& survey, ContainerCommand command, Site site)
      : survey_(survey), command_(std::move(command)), site_(std::move(site)) {
    const std::string& image = site_.image.value();
    name_ = ImageName::of(is_known(image) ? image : survey.unknowns.shown(image));
    guide_ = engine_of_image(survey, survey.unknowns.shown(image));
    if (guide_ != nullptr) stock_ = guide_->stock_image(name_);
    for (const ContainerGuide& each : survey.guides) {
      const auto is_engine = [&](const std::string& package) {
        const Strings words = split(package, " [=<>~");
        return !each.engine->package.empty() && has(words, each.engine->package);
      };
      if (guide_ == nullptr && site_.gpus.kind == GivenGpus::Kind::some &&
          std::ranges::any_of(site_.installed, is_engine))
        guide_ = &each;
    }
    if (stock_ != nullptr && site_.folder.empty()) site_.folder = stock_->folder;
    site_.has_other_variables = site_.has_other_variables || stock_ == nullptr;
    if (stock_ != nullptr) site_.variables.emplace("HOME", "/root");
  }

  void read() {
    const std::size_t first = survey_.launches.size();
    const std::string outer = std::exchange(survey_.lost_track, {});
    follow();
    const std::string lost = std::exchange(survey_.lost_track, outer);
    if (survey_.launches.size() > first || lost.empty()) return;
    const bool has_gpu = site_.gpus.kind == GivenGpus::Kind::some;
    if (guide_ == nullptr && (has_gpu || (site_.image->empty() && !is_companion(site_.name))))
      guide_ = engine_hinted_by(survey_, has_gpu ? hints() : site_.name);
    if (guide_ != nullptr) {
      site_.doubt = lost;
      survey_.add({command_.place, std::move(site_), guide_});
    } else if (has_gpu) {
      survey_.leave_out(
          command_.place,
          site_.name +
              " has a GPU, and shows no sign of an engine that archreg knows; it is left out");
    }
  }

 private:
  std::string hints() const {
    std::string text = join({command_.hints, site_.name, join(command_.arguments, " "),
                             join(command_.entry_point.value_or(Strings{}), " ")},
                            " ");
    for (const auto& [name, value] : site_.variables) {
      if (!contains_any(name, {"URL", "ENDPOINT", "HOST", "BASE"})) text += " " + name;
    }
    return text;
  }

  void follow() {
    Strings words = command_.entry_point.value_or(Strings{});
    if (!command_.entry_point && stock_ != nullptr) {
      const std::string version = stock_->tag.first_group(name_.tag);
      words = stock_->entry_point_of(version);
      if (!words.empty() && repeats_entry_point(words)) return;
      if (words.size() == 1 && words[0].ends_with(".sh") && !command_.arguments.empty() &&
          has({"--server", "-s"}, command_.arguments[0])) {
        words = guide_->command;
        command_.arguments.erase(command_.arguments.begin());
      }
      is_assumed_ = version.empty();
    } else if (!command_.entry_point) {
      words = entry_point_of_other_image();
      if (words.empty() && (command_.arguments.empty() || are_bare(command_.arguments))) {
        survey_.lost_track = survey_.unknowns.add(
            {"...", "the container runs its image's own command, which the file does not show",
             command_.place, "Check that command, with archreg check -- COMMAND..."});
        return;
      }
    }
    words.insert(words.end(), command_.arguments.begin(), command_.arguments.end());
    const std::size_t first = survey_.launches.size();
    read_command(survey_, {std::move(words), command_.place, command_.input}, site_);
    for (std::size_t index = first; is_assumed_ && index < survey_.launches.size(); ++index)
      survey_.launches[index].is_program_assumed = true;
  }

  // An image that is built on an engine's mostly keeps its entry point.
  Strings entry_point_of_other_image() {
    const Strings& arguments = command_.arguments;
    if (arguments.empty() || !are_bare(arguments) || is_companion(file_name(name_.repository)))
      return {};
    if (guide_ == nullptr) guide_ = engine_of_arguments(survey_, arguments);
    if (guide_ == nullptr && site_.image->empty()) guide_ = engine_hinted_by(survey_, hints());
    is_assumed_ = guide_ != nullptr;
    return guide_ != nullptr ? guide_->command : Strings{};
  }

  // A command in the place of the arguments is a common slip.
  bool repeats_entry_point(const Strings& entry_point) {
    const std::string first = command_.arguments.empty() ? "" : command_.arguments[0];
    const std::string name = file_name(first);
    const Manifest& engine = *guide_->engine;
    if (!has(engine.programs, name) && !has(engine.launch.subcommands, first) &&
        !has({"python", "python3", "bash", "sh"}, name))
      return false;
    survey_.add_unread(
        survey_.unknowns.add(
            {"...",
             fmt::format("the image's entry point is '{}', which gets '{}' as its first argument",
                         join(entry_point, " "), first),
             command_.place, "Give the engine's arguments alone, or replace the entry point."}),
        site_, guide_);
    return true;
  }

  Survey& survey_;
  ContainerCommand command_;
  Site site_;
  ImageName name_;
  const ContainerGuide* guide_ = nullptr;
  const StockImage* stock_ = nullptr;
  bool is_assumed_ = false;
};

}  // namespace

void read_container(Survey& survey, ContainerCommand command, Site site) {
  ContainerReader(survey, std::move(command), std::move(site)).read();
}

const ContainerGuide* engine_of_image(const Survey& survey, const std::string& image) {
  const ImageName name = ImageName::of(image);
  for (const ContainerGuide& guide : survey.guides) {
    if (guide.stock_image(name) != nullptr) return &guide;
  }
  // An owner such as vllm-project publishes much else.
  const std::string last = file_name(name.repository);
  return is_companion(last) ? nullptr : engine_hinted_by(survey, last + ":" + name.tag);
}

const ContainerGuide* engine_of_arguments(const Survey& survey, const Strings& arguments) {
  for (const std::string& argument : arguments) {
    for (const ContainerGuide& guide : survey.guides) {
      if (is_listed(guide.telltales, argument.substr(0, argument.find('=')))) return &guide;
    }
  }
  return nullptr;
}

}  // namespace archreg
