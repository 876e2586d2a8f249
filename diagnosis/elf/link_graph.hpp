#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/elf/library_search.hpp"

namespace archreg {

// What the loader does for a process, worked out from the files alone. It explains a failure
// that was observed, and tells the cache which paths an answer depends on.
class LinkGraph {
 public:
  struct Object {
    ElfFile file;
    const Object* loaded_by = nullptr;
  };

  // One search for a library.
  struct Lookup {
    std::string name;
    const Object* requester = nullptr;
    const Object* found = nullptr;  // Its file may have a problem that stops the loader.
    Strings searched;
    Strings later_candidates;        // Paths that the found one comes before.
    std::vector<BadBinary> skipped;  // Files of that name that the loader passes over.
  };

  struct Preload {
    std::string entry;  // As written.
    std::string path;   // Empty if the loader cannot use it.
    bool is_system_wide = false;
  };

  // Loads `program`, the preloads and all that they need.
  LinkGraph(const std::string& program, const Environment& environment,
            const std::string& working_folder = {});
  LinkGraph(const LinkGraph&) = delete;
  LinkGraph& operator=(const LinkGraph&) = delete;

  // As dlopen does, called from the object at `caller`, or from the program.
  void open(const std::string& name, const std::string& caller = {});

  const std::deque<Object>& objects() const { return objects_; }
  const std::deque<Lookup>& lookups() const { return lookups_; }
  const std::vector<Preload>& preloads() const { return preloads_; }
  const Object* find(const std::string& name_or_path) const;
  const Lookup* lookup_of(const Object& object) const;

  // Every path, present or not, whose change could change what is loaded.
  const std::set<std::string>& consulted() const { return consulted_; }

 private:
  const Object* add(ElfFile file, const Object* loaded_by);
  const Object* load(const std::string& name, const Object* requester);
  Lookup search(const std::string& name, const Object* requester);
  void load_dependencies();

  LibrarySearch search_;
  std::deque<Object> objects_;
  std::size_t completed_ = 0;
  std::map<std::string, const Object*> by_name_;
  std::deque<Lookup> lookups_;
  std::vector<Preload> preloads_;
  std::set<std::string> consulted_;
};

}  // namespace archreg
