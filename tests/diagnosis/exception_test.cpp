#include <gmock/gmock.h>

#include "diagnosis/exception_analysis.hpp"

namespace archreg {
namespace {
using Link = RaisedException::Link;

PythonFrame frame_in(const std::string& package, const std::string& function,
                     const std::string& code = "") {
  return {"/v/lib/python3.12/site-packages/" + package + "/a.py", "1", function, code};
}

PythonException analysed(const std::string& message, const LiveInterpreter* live = nullptr) {
  return analyse_exception({{.frames = {frame_in("app", "f")}, .message = message}}, 0, live);
}

TEST(ExceptionAnalysis, GoesInwardsOnlyThroughCausesAndRewordings) {
  struct Case {
    Link link;
    PythonFrame raiser;
    std::string message;
    std::size_t deciding;
  };
  const std::string absent = "ModuleNotFoundError: No module named 'b'";
  for (const auto& [link, raiser, message, deciding] :
       std::vector<Case>{{Link::cause, frame_in("other", "g"), "OSError", 0},
                         {Link::context, frame_in("app", "f", "raise OSError()"), "OSError", 0},
                         {Link::context, frame_in("app", "f", "except KeyError: raise X"), "X", 0},
                         {Link::context, frame_in("app", "f"), "OSError", 0},
                         {Link::context, frame_in("app", "f"), absent, 1},
                         {Link::context, frame_in("app", "f", "import b"), absent, 1},
                         {Link::context, frame_in("app", "f", "raised.fallback()"), "TypeError", 1},
                         {Link::context, frame_in("app", "g", "raise OSError()"), "OSError", 1}}) {
    const ExceptionChain chain{{.frames = {frame_in("app", "f")}}, {link, {raiser}, message}};
    EXPECT_EQ(deciding_exception(chain), deciding) << raiser.code << " " << message;
  }
}

TEST(ExceptionAnalysis, FindsWhatWasWanted) {
  for (const auto& [message, wanted] : std::map<std::string, std::string>{
           {"ModuleNotFoundError: No module named 'a.b'; 'a' is not a package", "a.b"},
           {"ImportError: cannot import name 'c' from 'a.b' (/a/b.py)", "a.b.c"},
           {"ImportError: cannot import name 'c' from partially initialized module 'a'", "a.c"},
           {"AttributeError: module 'a' has no attribute 'c'. Did you mean: 'd'?", "a.c"},
           {"AttributeError: module a has no attribute c.", "a.c"},
           {"AttributeError: 'A' object has no attribute 'c'", ""},
           {"ModuleNotFoundError: Please install it", ""},
           {"KeyError: \"No module named 'a'\"", ""}}) {
    EXPECT_EQ(analysed(message).wanted, wanted) << message;
  }
}

TEST(ExceptionAnalysis, TakesTheInterpretersWordOverTheTexts) {
  const std::string message = "ImportError: cannot import name 'new' from 'PIL'";
  EXPECT_EQ(analysed(message).distribution, "pillow");
  LiveInterpreter live{.standard_library = "/usr/lib/python3.12",
                       .modules = {{"PIL", {.is_installed = true, .version = "9"}}},
                       .engine_requirements = {"pillow-heif", "Pillow (>=10); os_name == 'posix'"}};
  EXPECT_EQ(analysed(message, &live).requirement, "Pillow>=10");
  EXPECT_EQ(analysed(message, &live).installed_version, "9");
  live.modules["PIL"].is_stand_in = true;
  EXPECT_EQ(analysed(message, &live).package, "");

  const std::string refusal = "ValueError: md5 is disabled for FIPS";
  EXPECT_EQ(analysed(refusal).refused_digest, "md5");
  EXPECT_EQ(analysed(refusal, &live).refused_digest, "");
  live.refused_digests = {"md5"};
  EXPECT_EQ(analysed(refusal, &live).refused_digest, "md5");
  EXPECT_EQ(analysed("ValueError: the md5 differs", &live).refused_digest, "");
}

TEST(ExceptionAnalysis, NamesTheSiteAndTheCallThatALibraryRefused) {
  const auto packages = [](const std::vector<PythonFrame>& frames) {
    const PythonException facts = analyse_exception({{.frames = frames}}, 0);
    return facts.site_package + "," + facts.caller_package;
  };
  const PythonFrame app = frame_in("app", "f");
  const PythonFrame standard{"/usr/lib/python3.12/json/a.py", "1", "g", "raise X"};
  EXPECT_EQ(packages({app, frame_in("lib", "g", "raise X")}), "lib,app");
  EXPECT_EQ(packages({app, frame_in("lib", "g", "a[1]")}), "lib,");
  EXPECT_EQ(packages({app, frame_in("lib", "<module>", "raise X")}), "lib,");
  EXPECT_EQ(packages({app, frame_in("lib", "g"), standard}), "lib,");
  EXPECT_EQ(packages({app, {"/w/a.py", "1", "g", "raise X", "archreg_worker.gpus"}}), "app,");
}

}  // namespace
}  // namespace archreg
