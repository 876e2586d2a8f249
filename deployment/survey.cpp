#include "deployment/survey.hpp"

#include <fmt/format.h>

#include "deployment/limits.hpp"
#include "deployment/mounts.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/secret_forms.hpp"

namespace archreg {

void Survey::add(FoundLaunch launch) {
  if (launches.size() == limits::launches) {
    throw UsageError(fmt::format("{}: more launches than the limit of {}", launch.place.text(),
                                 launches.size()));
  }
  for (const auto& [name, value] : launch.site.variables) spend(value.size() / 256, launch.place);
  launch.site.origins.clear();
  launches.push_back(std::move(launch));
}

void Survey::add_unread(const std::string& mark, Site site, const ContainerGuide* guide) {
  site.doubt = mark;
  add({unknowns.first_in(mark)->place, std::move(site), guide});
}

void Survey::leave_out(const FileLine& place, const std::string& reason) {
  spend(left_out.size() / 64, place);
  add_once(left_out, unknowns.add({"...", reason, place}));
}

std::string Survey::notice(const std::string& mark) const {
  const Unknown& each = *unknowns.first_in(mark);
  return each.place.text() + ": " + each.reason;
}

std::string Survey::unset_variable(const std::string& name, const FileLine& place) {
  const bool is_argument = !std::isalpha(static_cast<unsigned char>(name[0])) && name[0] != '_';
  return unknowns.add(
      {.text = "${" + name + "}",
       .reason = is_argument ? fmt::format("${} is given by whoever runs the script", name)
                             : fmt::format("${} has no value in the file", name),
       .place = place,
       .remedy = is_argument
                     ? "Check the script with its arguments: archreg check -- bash FILE ARGUMENT..."
                     : fmt::format("Give it one with --env {}=VALUE.", name),
       .is_unset = true});
}

std::string Survey::absent_settings(const std::string& what, const std::string& path,
                                    const FileLine& place) {
  // No mount can match such a path.
  if (const Unknown* part = unknowns.first_in(path)) {
    return unknowns.add(
        {path, fmt::format("{} from {}, and {}", what, path, part->reason), place, part->remedy});
  }
  return unknowns.add(
      {path, fmt::format("{} from {}, which {}", what, path, why_absent(path)), place,
       fmt::format(
           "Say where it is with --mount {}=FILE; /dev/null will do if it holds only secrets.",
           shell_word(path))});
}

std::string Survey::secret(const std::string& origin, const FileLine& place) {
  return unknowns.add({.text = std::string(mask_text),
                       .reason = fmt::format("archreg does not use the value of {}", origin),
                       .place = place,
                       .remedy = "Write what is no secret in the file itself.",
                       .is_secret = true});
}

std::string Survey::unless_secret(const std::string& name, const std::string& value,
                                  const FileLine& place) {
  const bool is_secret =
      value.size() >= shortest_secret && is_known(value) && holds_secret(name, value);
  return is_secret ? secret("$" + name, place) : value;
}

bool Survey::may_read(const std::string& here) const {
  return checkout.holds(here, caller.get("HOME"));
}

std::string Survey::why_absent(const std::string& path) const {
  return withheld.contains(path) ? "is outside the checkout" : "is not here";
}

std::optional<Survey::SideFile> Survey::side_file(const std::string& path, const Site& site) {
  const Reached found = reach(path, site, mounts);
  if (found.content || found.here == "/dev/null") return SideFile{found.content.value_or("")};
  if (!is_regular_file(found.here)) return std::nullopt;
  if (!may_read(found.here)) {
    withheld.insert(path);
    return std::nullopt;
  }
  const auto bytes = read_file(found.here, limits::side_file_bytes);
  if (!bytes || bytes->find('\0') != std::string::npos) return std::nullopt;
  const std::string own_folder = absolute_path(".") + "/";
  spend(bytes->size() / 64, {found.here});
  return SideFile{clean_text(*bytes, found.here),
                  found.here.substr(found.here.starts_with(own_folder) ? own_folder.size() : 0)};
}

void Survey::spend(std::size_t steps, const FileLine& place) {
  if (steps > steps_left) {
    throw UsageError(fmt::format("{}: following this takes more than the limit of {} steps",
                                 place.text(), limits::steps));
  }
  steps_left -= steps;
}

void Survey::check_size(const std::string& value, const FileLine& place) {
  if (value.size() > limits::value_bytes)
    throw UsageError(place.text() + ": a value grows past the limit of 1 MiB");
  spend(value.size() / 256, place);
}

Survey::Nesting::Nesting(Survey& survey, const FileLine& place) : survey_(survey) {
  if (survey.depth == limits::script_depth) {
    throw UsageError(
        fmt::format("{}: nested deeper than the limit of {}", place.text(), survey.depth));
  }
  ++survey.depth;
}

bool holds_secret(const std::string& variable, const std::string& value) {
  // MAX_TOKEN is a count, and MODEL_KEY a name.
  return labels_a_secret(variable) && !value.empty() && !is_path(value) &&
         !variable.ends_with("MODEL_KEY") &&
         !(contains(variable, "TOKEN") && parse_number<int>(value));
}

std::string clean_text(std::string_view bytes, const std::string& file) {
  if (bytes.find('\0') != bytes.npos)
    throw UsageError(file + " is UTF-16, or not text; save it as UTF-8");
  // Files that were joined have a byte-order mark each.
  std::string text =
      replace_all(std::string(without_byte_order_mark(bytes)), "\n\xef\xbb\xbf", "\n");
  text = replace_all(std::move(text), "\r\n", "\n");
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  return without_mark_bytes(std::move(text));
}

}  // namespace archreg
