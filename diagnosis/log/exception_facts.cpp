#include "diagnosis/log/exception_facts.hpp"

#include <map>
#include <regex>

#include "diagnosis/package_pins.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_standard(const std::string& file) {
  return file.starts_with("<frozen") ||
         (contains(file, "/lib/python3") && !contains(file, "-packages/"));
}

// Outside an installation, a path does not show where a package starts.
std::string package_of(const std::string& file) {
  const std::string installed = installed_package_of(file).name;
  return installed.empty() ? file_name(file) : installed;
}

std::string place_of(const PrintedFrame& frame) { return frame.file + ":" + frame.line; }

// The usual cases in which pip's name for a package is not the name that it is imported by.
std::string distribution_of(const std::string& package) {
  static const std::map<std::string, std::string> names{
      {"PIL", "pillow"},           {"cv2", "opencv-python-headless"},
      {"sklearn", "scikit-learn"}, {"pkg_resources", "setuptools"},
      {"yaml", "pyyaml"},          {"zmq", "pyzmq"}};
  const auto known = names.find(package);
  return known != names.end() ? known->second : package;
}

void add_import_facts(PythonException& facts) {
  static const std::regex no_module(R"(^ModuleNotFoundError: No module named '([\w.]+)')");
  static const std::regex no_name(
      R"(^ImportError: cannot import name '(\w+)' from [a-z ]*'([\w.]+)')");
  static const std::regex no_attribute(
      R"(^AttributeError: [a-z ]*module '?([\w.]+)'? .*has no attribute '?(\w+))");
  const std::string line = facts.message.substr(0, facts.message.find('\n'));
  std::smatch match;
  if (std::regex_search(line, match, no_module)) {
    facts.wanted = match[1];
  } else if (std::regex_search(line, match, no_name)) {
    facts.wanted = match.str(2) + "." + match.str(1);
  } else if (std::regex_search(line, match, no_attribute)) {
    facts.wanted = match.str(1) + "." + match.str(2);
  } else {
    return;
  }
  facts.package = facts.wanted.substr(0, facts.wanted.find('.'));
  facts.distribution = distribution_of(facts.package);
  facts.is_installed = facts.wanted != facts.package;
  facts.is_circular = contains(line, "partially initialized");
  // The standard library's own extensions start so.
  facts.is_standard = facts.package.starts_with('_') || is_standard(line);
  if (contains(facts.site, "/" + facts.package + "/")) facts.site_package = facts.package;
}

std::string refused_digest(const PrintedException& exception) {
  const std::string message = lower_case(exception.message);
  if (!contains_any(message, {"unsupporteddigestmod", "digital envelope", "disabled for fips"})) {
    return {};
  }
  std::string text = message;
  for (const PrintedFrame& frame : exception.frames) text += lower_case(frame.code);
  for (const char* name : {"md5", "sha1", "blake2b", "blake2s"}) {
    if (contains(text, name)) return name;
  }
  return {};
}

void add_sites(const std::vector<PrintedFrame>& frames, PythonException& facts) {
  bool is_deliberate = false;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (is_standard(frame->file)) continue;
    if (facts.site.empty()) {
      facts.site = place_of(*frame);
      facts.site_package = package_of(frame->file);
      is_deliberate = frame == frames.rbegin() && frame->code.starts_with("raise ") &&
                      !installed_package_of(frame->file).name.empty();
    }
    if (package_of(frame->file) != facts.site_package) {
      if (!is_deliberate) return;
      facts.caller = place_of(*frame);
      facts.caller_package = package_of(frame->file);
      return;
    }
    is_deliberate = is_deliberate && frame->function != "<module>";
  }
}

}  // namespace

PythonException facts_about(const PrintedException& deciding, const Traceback& traceback) {
  PythonException facts{.type = deciding.type(),
                        .message = deciding.message,
                        .refused_digest = refused_digest(deciding)};
  // An inner traceback starts where it was caught; the outer ones hold the way there.
  std::vector<PrintedFrame> frames;
  for (auto each = traceback.chain().rbegin(); each != traceback.chain().rend(); ++each) {
    facts.chain.push_back(each->message);
    if (&*each < &deciding || each->frames.empty()) continue;
    frames.insert(frames.end(), each->frames.begin(), each->frames.end() - (&*each > &deciding));
  }
  for (const PrintedFrame& frame : frames) {
    if (!frame.file.starts_with("<frozen")) {
      facts.frames.push_back(place_of(frame) + " in " + frame.function);
    }
  }
  add_sites(frames, facts);
  add_import_facts(facts);
  return facts;
}

}  // namespace archreg
