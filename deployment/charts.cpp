#include "deployment/charts.hpp"

#include "deployment/limits.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// Those at or below the caller's folder, by their names. Of two with one name, the nearer counts.
Variables chart_folders() {
  constexpr std::size_t most_folders = 2000;
  static const Pattern name(R"(^name:\s*["']?([\w.-]+))");
  Variables charts;
  Strings folders{""};
  for (std::size_t index = 0; index < folders.size(); ++index) {
    const std::string folder = folders[index];
    if (is_regular_file(folder + "Chart.yaml")) {
      const auto text = read_file(folder + "Chart.yaml", limits::side_file_bytes);
      charts.emplace(name.first_group(text.value_or("")), folder);
      continue;
    }
    for (const std::string& each : list_folder("./" + folder).value_or(Strings{})) {
      if (folders.size() < most_folders && !each.starts_with('.') &&
          link_target(folder + each).empty() && is_folder(folder + each))
        folders.push_back(folder + each + "/");
    }
  }
  return charts;
}

}  // namespace

// Helm names a template from its chart's name on, which need not be the folder's.
void note_templates(Survey& survey, const std::string& name, const std::string& text) {
  constexpr std::string_view lead = "\n# Source: ";
  if (!contains(text, lead)) return;
  const Variables charts = chart_folders();
  int line = 1;
  for (std::size_t at = 0, last = 0; (at = text.find(lead, at)) != std::string::npos;
       at += lead.size()) {
    line +=
        static_cast<int>(std::ranges::count(std::string_view(text).substr(last, at - last), '\n'));
    last = at;
    const std::size_t start = at + lead.size();
    const std::string path = text.substr(start, text.find('\n', start) - start);
    const auto chart = charts.find(path.substr(0, path.find('/')));
    survey.templates[{name, line}] =
        chart != charts.end() ? chart->second + path.substr(path.find('/') + 1) : path;
  }
}

}  // namespace archreg
