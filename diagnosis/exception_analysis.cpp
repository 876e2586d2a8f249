#include "diagnosis/exception_analysis.hpp"

#include "diagnosis/package_pins.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::string_view dotted_name_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.";
constexpr std::size_t most_listed_frames = 40;

bool is_standard_file(const std::string& file, const LiveInterpreter* live) {
  if (file.starts_with(live != nullptr ? "<" : "<frozen")) return true;
  return !contains(file, "-packages/") &&
         (live != nullptr ? file.starts_with(live->standard_library)
                          : contains_any(file, {"/lib/python3", "/lib64/python3"}));
}

std::string top_package(const std::string& module) { return module.substr(0, module.find('.')); }

// Outside an installation, a path does not show where a package starts.
std::string package_of(const PythonFrame& frame) {
  if (!frame.module.empty()) return top_package(frame.module);
  const std::string installed = installed_package_of(frame.file).name;
  return installed.empty() ? file_name(frame.file) : installed;
}

std::string place_of(const PythonFrame& frame) { return frame.file + ":" + frame.line; }

// The usual cases in which pip's name for a package is not the name that it is imported by.
std::string pip_name_of(const std::string& package) {
  static const std::map<std::string, std::string> names{
      {"PIL", "pillow"},           {"cv2", "opencv-python-headless"},
      {"sklearn", "scikit-learn"}, {"pkg_resources", "setuptools"},
      {"yaml", "pyyaml"},          {"zmq", "pyzmq"}};
  const auto known = names.find(package);
  return known != names.end() ? known->second : package;
}

// The dotted name, quoted or not, that follows `words`.
std::string name_after(std::string_view line, std::string_view words) {
  const std::size_t at = line.find(words);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + words.size());
  if (line.starts_with('\'')) line.remove_prefix(1);
  const std::string_view name = line.substr(0, line.find_first_not_of(dotted_name_characters));
  return std::string(name.substr(0, name.find_last_not_of('.') + 1));
}

struct Wanted {
  std::string module;  // Empty if the exception is about none.
  std::string name;    // What the module lacks, if it was found.
};

Wanted wanted_in(std::string_view line, const std::string& stated_module) {
  if (line.starts_with("ModuleNotFoundError")) {
    return {stated_module.empty() ? name_after(line, ": No module named '") : stated_module};
  }
  Wanted wanted;
  if (line.starts_with("ImportError: cannot import name '")) {
    wanted = {name_after(line, contains(line, " module '") ? " module '" : " from '"),
              name_after(line, " name '")};
  } else if (starts_with_any(line, {"AttributeError: module ",
                                    "AttributeError: partially initialized module "})) {
    wanted = {name_after(line, " module "), name_after(line, " has no attribute ")};
  }
  return wanted.name.empty() ? Wanted{} : wanted;
}

void add_import_facts(const RaisedException& raised, const LiveInterpreter* live,
                      PythonException& facts) {
  const std::string line = raised.message.substr(0, raised.message.find('\n'));
  const auto [module, name] = wanted_in(line, raised.module);
  const std::string package = top_package(module);
  // The standard library's own extensions start with an underscore.
  LiveModule found{.is_installed = module != package || !name.empty(),
                   .is_standard = package.starts_with('_') || is_standard_file(line, nullptr)};
  if (live != nullptr && live->modules.contains(module)) found = live->modules.at(module);
  // What a stand-in lacks says nothing about the installed package.
  if (module.empty() || (found.is_stand_in && !name.empty())) return;
  facts.package = package;
  facts.wanted = name.empty() ? module : module + "." + name;
  facts.distribution = pip_name_of(package);
  facts.installed_version = found.version;
  facts.is_installed = found.is_installed;
  facts.is_standard = found.is_standard;
  facts.is_circular = contains(line, "partially initialized");
  if (live != nullptr) {
    facts.requirement = requirement_for(facts.distribution, live->engine_requirements);
  } else if (contains(facts.site, "/" + package + "/")) {
    facts.site_package = package;
  }
}

std::string refused_digest(const RaisedException& raised, const LiveInterpreter* live) {
  std::string text = lower_case(raised.message);
  if (!contains_any(text, {"unsupporteddigestmod", "digital envelope", "disabled for fips",
                           "unsupported hash type"})) {
    return {};
  }
  if (live != nullptr) return live->refused_digests.empty() ? "" : live->refused_digests[0];
  // OpenSSL's message seldom names the digest, but the code that asked for it does.
  for (const PythonFrame& frame : raised.frames) text += lower_case(frame.code);
  for (const char* name : {"md5", "sha1", "blake2b", "blake2s"}) {
    if (contains(text, name)) return name;
  }
  return {};
}

// An inner traceback starts where it was caught; the outer ones hold the way there.
std::vector<PythonFrame> way_to(const ExceptionChain& chain, std::size_t deciding) {
  std::vector<PythonFrame> frames = chain[deciding].frames;
  for (std::size_t index = deciding + 1; index < chain.size(); ++index) {
    const std::vector<PythonFrame>& outer = chain[index].frames;
    if (!outer.empty()) frames.insert(frames.begin(), outer.begin(), outer.end() - 1);
  }
  std::erase_if(frames, [](const PythonFrame& frame) {
    return frame.file.starts_with("<frozen") || top_package(frame.module) == "archreg_worker";
  });
  return frames;
}

void add_sites(std::vector<PythonFrame> frames, const LiveInterpreter* live,
               PythonException& facts) {
  const auto is_standard = [&](const auto& frame) { return is_standard_file(frame.file, live); };
  if (frames.empty()) return;
  const PythonFrame last = frames.back();
  const bool is_library = !last.module.empty() || !installed_package_of(last.file).name.empty();
  const bool is_refusal = is_library && !is_standard(last) && last.code.starts_with("raise ");
  std::erase_if(frames, is_standard);
  if (frames.empty() && live == nullptr) return;
  const PythonFrame& site = frames.empty() ? last : frames.back();
  facts.site = place_of(site);
  facts.site_package = package_of(site);
  for (auto frame = frames.rbegin(); is_refusal && frame != frames.rend(); ++frame) {
    if (package_of(*frame) != facts.site_package) {
      facts.caller = place_of(*frame);
      facts.caller_package = package_of(*frame);
    }
    if (!facts.caller.empty() || frame->function == "<module>") return;
  }
}

}  // namespace

std::string_view exception_type_in(std::string_view text) {
  static const std::string characters = std::string(dotted_name_characters) + "<>";
  const std::size_t end = std::min(text.find_first_not_of(characters), text.size());
  if (end < text.size() && text[end] != ':' && text[end] != '\n') return {};
  const std::string_view path = text.substr(0, end);
  return path.substr(path.rfind('.') + 1);
}

bool follows_from(const RaisedException& outer, const RaisedException& inner) {
  if (outer.link != RaisedException::Link::context || outer.frames.empty() ||
      inner.frames.empty()) {
    return true;
  }
  // It is a rewording if it was raised by hand, by the very function that caught `inner`.
  const PythonFrame& raiser = outer.frames.back();
  const bool is_by_hand = raiser.code.empty() ? !contains(outer.message, "No module named '")
                                              : has(split(raiser.code, " :;("), "raise");
  return raiser.file == inner.frames[0].file && raiser.function == inner.frames[0].function &&
         is_by_hand;
}

std::size_t deciding_exception(const ExceptionChain& chain) {
  std::size_t index = std::max<std::size_t>(chain.size(), 1) - 1;
  while (index > 0 && follows_from(chain[index], chain[index - 1])) --index;
  return index;
}

PythonException analyse_exception(const ExceptionChain& chain, std::size_t deciding,
                                  const LiveInterpreter* live) {
  const RaisedException& raised = chain.at(deciding);
  PythonException facts{.type = std::string(exception_type_in(raised.message)),
                        .message = raised.message,
                        .refused_digest = refused_digest(raised, live),
                        .extension = contains(raised.path, ".so") ? raised.path : ""};
  for (auto each = chain.rbegin(); each != chain.rend(); ++each)
    facts.chain.push_back(each->message);
  const std::vector<PythonFrame> frames = way_to(chain, deciding);
  const std::size_t first = frames.size() - std::min(frames.size(), most_listed_frames);
  for (std::size_t index = first; index < frames.size(); ++index) {
    facts.frames.push_back(place_of(frames[index]) + " in " + frames[index].function);
  }
  add_sites(frames, live, facts);
  add_import_facts(raised, live, facts);
  return facts;
}

}  // namespace archreg
