#include "daemon/status_page.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "registry/catalog/answer_json.hpp"
#include "registry/catalog/failures.hpp"
#include "support/printable.hpp"

namespace archreg {
namespace {

// Past these the page is no use to a person, and the filter or the JSON routes are.
constexpr std::size_t most_columns = 8;
constexpr std::size_t most_rows = 2500;
constexpr std::size_t most_failures = 100;
constexpr std::size_t most_names = 12;

constexpr std::string_view style = R"(
:root{color-scheme:light dark;--line:#8884;--faint:light-dark(#666,#aaa);--good:light-dark(#17733a,#5fd08a);
--bad:light-dark(#b4231f,#ff8a80);--doubt:light-dark(#8a5a00,#f0bc5e)}
body{font:15px/1.45 system-ui,sans-serif;max-width:72rem;margin:1.5rem auto;padding:0 1rem}
h1{margin:0;font-size:1.5rem}h2{margin:1.6rem 0 .5rem;font-size:1.15rem}h3{margin:0;font-size:1rem}
p{margin:.3rem 0;overflow-wrap:anywhere}.faint,th{color:var(--faint)}.wide{overflow-x:auto}
table{border-collapse:collapse;width:100%}th{font-weight:500}
td,th{text-align:left;vertical-align:top;padding:.25rem 1rem .25rem 0;border-bottom:1px solid var(--line)}
pre{margin:0;white-space:pre-wrap;overflow-wrap:anywhere;font-size:.85rem}a{color:inherit}
article{border:1px solid var(--line);border-left:4px solid var(--bad);border-radius:4px;padding:.6rem .9rem;margin:.6rem 0}
article.warning{border-left-color:var(--doubt)}summary{cursor:pointer;color:var(--faint)}
input,select,button{font:inherit;padding:.2rem .5rem}form{display:flex;flex-wrap:wrap;gap:.5rem;margin:1rem 0}
.supported{color:var(--good)}.failed{color:var(--bad)}.undetermined,.pending{color:var(--doubt)}
.unsupported,.skipped{color:var(--faint)})";

std::string escape(std::string_view bytes) { return as_markup(printable(bytes)); }

std::string badge(std::string_view status) {
  return fmt::format("<span class={0}>{0}</span>", status);
}

std::string first_names(Strings names) {
  const std::size_t more = names.size() - std::min(names.size(), most_names);
  names.resize(names.size() - more);
  return escape(join(names, ", ")) + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string evidence_lines(const Json& value) {
  Strings lines;
  for (const Json& item : value) {
    if (item.contains("offset")) {
      const auto part = [&](const char* key) {
        return item[key].is_string() ? item[key] : Json("");
      };
      lines.push_back(escape(fmt::format("{}+{} {}", part("object").get<std::string>(),
                                         part("offset").get<std::string>(),
                                         part("function").get<std::string>())));
    } else if (item.contains("backtrace")) {
      lines.push_back(escape(item.value("name", "")) + ":\n" + evidence_lines(item["backtrace"]));
    } else {
      const std::string text = item.is_string() ? item.get<std::string>() : json_text(item);
      for (const std::string& line : split(text, "\n")) lines.push_back(escape(line));
    }
  }
  return join(lines, "\n");
}

class Page {
 public:
  Page(const Catalog& catalog, const std::string& filter, std::string status)
      : catalog_(catalog), filter_(lower_case(trim(filter))), status_(std::move(status)) {
    for (const FailureGroup& group : group_failures(catalog, "")) {
      if (matches(name_of(group.example->cause)) || any_matches(group.architectures) ||
          any_matches(group.plugins)) {
        failures_.push_back(group);
      }
    }
    for (const PluginState& state : catalog.plugins()) {
      if (plugin_status(state) != "skipped") columns_.push_back(&state);
    }
    if (columns_.size() > most_columns) columns_.clear();
  }

  std::string failures() const {
    std::string html = failures_.empty() ? "" : "<h2>Failures</h2>";
    for (std::size_t index = 0; index < std::min(failures_.size(), most_failures); ++index) {
      html += failure(failures_[index], index);
    }
    return html + left_out(failures_.size(), most_failures);
  }

  std::string plugins() const {
    std::string rows;
    std::size_t count = 0;
    for (const PluginState& state : catalog_.plugins()) {
      if ((columns_.empty() && !matches(state.plugin.id)) || ++count > most_rows) continue;
      rows += fmt::format("<tr><td>{}<td>{}<td>{}<td>{}<td class=faint>{}", escape(state.plugin.id),
                          badge(plugin_status(state)), state.inspection->listed_count(),
                          escape(state.inspection->version), escape(state.plugin.path));
    }
    return table("Engines and plugins", "<th>Name<th>Status<th>Architectures<th>Version<th>Path",
                 rows, count);
  }

  std::string architectures() const {
    std::string head = "<th>Architecture<th>Status";
    for (const PluginState* state : columns_) head += "<th>" + escape(state->plugin.id);
    std::string rows;
    std::size_t count = 0;
    for (const std::string& name : catalog_.names()) {
      const Answer answer = catalog_.answer({.architecture = name, .is_for_list = true});
      const std::string_view status = answer.waiting_for ? "pending" : name_of(answer.status);
      const bool is_wanted = matches(name) || std::ranges::any_of(answer.results, [&](auto& each) {
                               return each.architecture != nullptr &&
                                      (matches(each.source->plugin.id) ||
                                       (each.diagnosis && matches(name_of(each.diagnosis->cause))));
                             });
      if (!is_wanted || (!status_.empty() && status != status_) || ++count > most_rows) continue;
      rows += fmt::format("<tr><td>{}<td>{}{}", escape(name), badge(status), cells(answer));
    }
    return table("Architectures", columns_.empty() ? head + "<th>Plugins" : head, rows, count);
  }

 private:
  bool matches(std::string_view text) const { return contains(lower_case(text), filter_); }
  bool any_matches(const Strings& texts) const {
    return std::ranges::any_of(texts, [this](const std::string& text) { return matches(text); });
  }

  static std::string left_out(std::size_t count, std::size_t most) {
    if (count <= most) return {};
    return fmt::format("<p class=faint>{} more are left out; narrow the filter.", count - most);
  }

  static std::string table(std::string_view title, const std::string& head, const std::string& rows,
                           std::size_t count) {
    if (count == 0) return fmt::format("<h2>{}</h2><p class=faint>None.", title);
    return fmt::format(
        "<h2>{} <span class=faint>{}</span></h2><div class=wide><table id={}><thead><tr>{}<tbody>{}"
        "</table></div>{}",
        title, count, lower_case(title), head, rows, left_out(count, most_rows));
  }

  static std::string failure(const FailureGroup& group, std::size_t index) {
    const Diagnosis& diagnosis = *group.example;
    const Json document = diagnosis_json(&diagnosis);
    std::string evidence;
    for (const auto& [name, value] : document["evidence"].items()) {
      const std::string lines = evidence_lines(value);
      if (lines.empty()) continue;
      evidence += fmt::format("<tr><th>{}<td><pre>{}</pre>", escape(name), lines);
    }
    return fmt::format(
        "<article id=failure-{} class={}><h3>{} <span class=faint>in {}{}</span></h3><p>{}"
        "<p><b>Fix:</b> {}<p class=faint>{}<details><summary>Evidence</summary><table>{}</table>"
        "</details></article>",
        index, diagnosis.is_warning ? "warning" : "error", escape(name_of(diagnosis.cause)),
        first_names(group.plugins), diagnosis.proven ? ", proven by experiment" : "",
        escape(diagnosis.summary), escape(diagnosis.remedy), first_names(group.architectures),
        evidence);
  }

  std::string cell(const Result& result) const {
    if (result.architecture == nullptr && result.status == Status::unsupported) return {};
    std::string html = badge(name_of(result.status));
    if (!result.diagnosis) return html;
    const auto group = std::ranges::find_if(failures_, [&](const FailureGroup& each) {
      return each.example->cause == result.diagnosis->cause &&
             each.example->culprit == result.diagnosis->culprit;
    });
    return fmt::format("{} <a class=faint href=#failure-{}>{}</a>", html, group - failures_.begin(),
                       escape(name_of(result.diagnosis->cause)));
  }

  std::string cells(const Answer& answer) const {
    std::string html;
    for (const PluginState* state : columns_) {
      const auto result = std::ranges::find(answer.results, state, &Result::source);
      html += "<td>" + (result != answer.results.end() ? cell(*result) : "");
    }
    if (!columns_.empty()) return html;
    for (const Result& result : answer.results) {
      if (result.architecture == nullptr) continue;
      html += fmt::format("{}: {}<br>", escape(result.source->plugin.id), cell(result));
    }
    return "<td>" + html;
  }

  const Catalog& catalog_;
  std::string filter_;
  std::string status_;
  std::vector<FailureGroup> failures_;
  std::vector<const PluginState*> columns_;  // None if there are too many.
};

std::string required_section(const RequirementStates& required) {
  std::string rows;
  for (const RequirementState& state : required) {
    const std::size_t colon = state.name.find(':');
    const char* look = state.failure.empty()             ? "supported"
                       : state.failure.ends_with(" yet") ? "pending"
                                                         : "failed";
    rows += fmt::format("<tr><td>{}<td>{}<td class={}>{}<td>{}{}",
                        escape(state.name.substr(colon + 1)), state.name.substr(0, colon), look,
                        escape(state.failure.empty() ? "supported" : state.failure),
                        escape(state.summary),
                        state.remedy.empty() ? "" : " <b>Fix:</b> " + escape(state.remedy));
  }
  if (rows.empty()) return rows;
  return "<h2>Required</h2><div class=wide><table "
         "id=required><thead><tr><th>Name<th>Kind<th>Status<th>Why<tbody>" +
         rows + "</table></div>";
}

std::string filter_form(const std::string& filter, const std::string& status) {
  std::string options = "<option value=\"\">any status";
  for (const char* each : {"supported", "failed", "undetermined", "unsupported", "pending"}) {
    options += fmt::format("<option{}>{}", status == each ? " selected" : "", each);
  }
  return fmt::format(
      "<form><input type=search name=filter size=32 aria-label=Filter value=\"{}\" "
      "placeholder=\"Architecture, plugin or cause\"><select name=status aria-label=Status>{}"
      "</select><button>Filter</button></form>",
      escape(filter), options);
}

}  // namespace

HttpResponse status_page(const HttpRequest& request, const Catalog* catalog,
                         const RequirementStates& required, const std::string& readiness,
                         const std::string& validated_at) {
  const Parameters parameters(request, {"filter", "status"});
  std::string body = "<p>Looking for plugins.";
  if (catalog != nullptr) {
    const Page page(*catalog, parameters.last("filter"), parameters.last("status"));
    body = fmt::format("<p class=faint>Inputs last looked at {}{}{}{}{}", validated_at,
                       filter_form(parameters.last("filter"), parameters.last("status")),
                       page.failures(), page.plugins(), page.architectures());
  }
  return {200,
          fmt::format("<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport "
                      "content=\"width=device-width\"><title>archreg</title><link rel=icon "
                      "href=data:,><style>{}</style><h1>archreg <span class=faint>{}</span></h1>"
                      "<p id=readiness class={}>{}{}\n",
                      style, ARCHREG_VERSION, readiness == "ready" ? "supported" : "failed",
                      escape(readiness), required_section(required) + body),
          "text/html; charset=utf-8",
          {{"Content-Security-Policy",
            "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
            "frame-ancestors 'none'"}}};
}

}  // namespace archreg
