#include "cli/text/junit.hpp"

#include <fmt/format.h>

#include "cli/text/verdict_text.hpp"
#include "support/printable.hpp"

namespace archreg {
namespace {

std::string test_case_of(const CheckedModel& model) {
  Terminal plain(-1, {});
  print_verdict(plain, model.answer, model.name, /*is_verbose=*/false);
  const std::string text = as_markup(plain.take_text());
  const Json& diagnosis = member(model.answer, "diagnosis");
  const std::string status = member_text(model.answer, "status");
  std::string outcome = fmt::format("<system-out>{}</system-out>", text);
  if (model.is_error()) {
    outcome = fmt::format("<error message=\"{}\"/>",
                          as_markup(printable(member_text(model.answer, "error"))));
  } else if (model.exit_code != 0) {
    const std::string plain_message = status == "supported"
                                          ? "It has a warning, and --strict was given."
                                          : "No engine here has its architecture.";
    outcome = fmt::format(
        "<failure type=\"{}\" message=\"{}\">{}</failure>",
        as_markup(printable(diagnosis.is_null() ? status : member_text(diagnosis, "cause"))),
        as_markup(
            printable(diagnosis.is_null() ? plain_message : member_text(diagnosis, "summary"))),
        text);
  }
  const Json& source = member(model.answer, "source");
  const std::string place = source.is_null()
                                ? ""
                                : fmt::format(R"( file="{}" line="{}")",
                                              as_markup(printable(member_text(source, "file"))),
                                              member_text(source, "line"));
  return fmt::format(
      "    <testcase classname=\"archreg.check\" name=\"{}\"{}>\n      {}\n    </testcase>\n",
      as_markup(printable(model.name)), place, outcome);
}

}  // namespace

std::string junit_report(const CheckedModels& models) {
  const auto errors = std::ranges::count_if(models, &CheckedModel::is_error);
  const auto passes = std::ranges::count(models, 0, &CheckedModel::exit_code);
  std::string cases;
  for (const CheckedModel& model : models) cases += test_case_of(model);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
      "  <testsuite name=\"archreg check\" {0} skipped=\"0\">\n{1}  </testsuite>\n</testsuites>\n",
      fmt::format(R"(tests="{}" failures="{}" errors="{}")", models.size(),
                  std::ssize(models) - passes - errors, errors),
      cases);
}

}  // namespace archreg
