/* Newer builds of libllama state their release. A build's number is only in the names around it. */
#include "version.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number is the checkout's count of commits. A shallow clone, or a package's own repository,
 * gives a small one, and libllama is younger than build 1000. */
enum { kFirstRealBuild = 1000 };

static long number_after(const char* text, const char* start) {
  const char* found = strstr(text, start);
  const long number = found ? strtol(found + strlen(start), NULL, 10) : 0;
  return number >= kFirstRealBuild ? number : 0;
}

static long from_conda(const char* folder) {
  char pattern[PATH_MAX + 64];
  snprintf(pattern, sizeof pattern, "%s/../conda-meta/llama.cpp-[0-9]*.json", folder);
  glob_t found = {0};
  const int is_one = glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1;
  const long number = is_one ? number_after(strrchr(found.gl_pathv[0], '/'), "llama.cpp-") : 0;
  globfree(&found);
  return number;
}

/* An installed prefix has the first, and a build folder the second. */
static long from_pkg_config(const char* folder) {
  static const char* const places[] = {"pkgconfig/llama.pc", "../llama.pc"};
  char text[PATH_MAX + 64];
  long number = 0;
  for (size_t index = 0; index < 2 && !number; ++index) {
    snprintf(text, sizeof text, "%s/%s", folder, places[index]);
    FILE* file = fopen(text, "re");
    while (file && !number && fgets(text, sizeof text, file))
      number = number_after(text, "Version: 0.0.");
    if (file) fclose(file);
  }
  return number;
}

static long build_number(const char* library_path) {
  char path[PATH_MAX];
  if (!realpath(library_path, path)) return 0;
  char* name = strrchr(path, '/');
  if (!name) return 0;
  *name++ = '\0';
  long number = number_after(name, ".so.0.0.");
  if (!number) number = from_conda(path);
  return number ? number : from_pkg_config(path);
}

void report_version(const archreg_host* host, void* library) {
  const char* (*ggml_version)(void) = dlsym(library, "ggml_version");
  const char* (*llama_version)(void) = dlsym(library, "llama_version");
  const char* release = llama_version ? llama_version() : NULL;
  const long number = build_number(host->engine_path);
  char version[128];
  /* All the builds between two releases call themselves the same, with "-dev". */
  if (release && *release && !(number && strstr(release, "-dev"))) {
    snprintf(version, sizeof version, "%s", release);
  } else if (number) {
    snprintf(version, sizeof version, "b%ld", number);
  } else if (ggml_version) {
    snprintf(version, sizeof version, "ggml %s", ggml_version());
  } else {
    return;
  }
  host->set_version(version);
}
