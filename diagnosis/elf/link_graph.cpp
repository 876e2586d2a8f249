#include "diagnosis/elf/link_graph.hpp"

#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_lookups = 10000;

// The loader goes on searching past these, and stops at any other defect.
bool is_passed_over(Defect defect) {
  return defect == Defect::missing || defect == Defect::dangling_link ||
         defect == Defect::unreadable || defect == Defect::foreign_cpu;
}

}  // namespace

LinkGraph::LinkGraph(const std::string& program, const Environment& environment,
                     const std::string& working_folder)
    : search_(environment, working_folder) {
  const Object* main = add(read_elf_file(real_path(program)), nullptr);
  consulted_.insert(program);
  consulted_.emplace(system_preload_file);
  if (!main->file.interpreter.empty()) load(main->file.interpreter, main);

  const auto preload = [&](const std::string& entry, bool is_system_wide) {
    // The loader only warns of a preload that it cannot use, so that is no failed lookup.
    const Object* object = load(entry, main);
    const bool is_usable = object != nullptr && !object->file.problem;
    if (!is_usable && !lookups_.empty() && lookups_.back().name == entry) lookups_.pop_back();
    preloads_.push_back({entry, is_usable ? object->file.path : "", is_system_wide});
  };
  if (!main->file.interpreter.empty()) {
    for (const std::string& entry : preload_entries(environment)) preload(entry, false);
    for (const std::string& entry : system_preload_entries()) preload(entry, true);
  }
  load_dependencies();
}

void LinkGraph::open(const std::string& name, const std::string& caller) {
  const Object* requester = find(caller);
  load(name, requester != nullptr ? requester : &objects_.front());
  load_dependencies();
}

const LinkGraph::Object* LinkGraph::find(const std::string& name_or_path) const {
  auto known = by_name_.find(name_or_path);
  if (known == by_name_.end() && contains(name_or_path, "/")) {
    known = by_name_.find(real_path(name_or_path));
  }
  return known != by_name_.end() ? known->second : nullptr;
}

const LinkGraph::Lookup* LinkGraph::lookup_of(const Object& object) const {
  const auto found = std::ranges::find(lookups_, &object, &Lookup::found);
  return found != lookups_.end() ? &*found : nullptr;
}

const LinkGraph::Object* LinkGraph::add(ElfFile file, const Object* loaded_by) {
  const std::string real = real_path(file.path);
  const auto known = by_name_.find(real);
  if (known != by_name_.end()) return known->second;
  const Object* object = &objects_.emplace_back(Object{std::move(file), loaded_by});
  for (const std::string& name : {real, object->file.path, object->file.soname}) {
    if (!name.empty()) by_name_.emplace(name, object);
  }
  return object;
}

const LinkGraph::Object* LinkGraph::load(const std::string& name, const Object* requester) {
  const auto known = by_name_.find(name);
  if (known != by_name_.end()) return known->second;
  if (lookups_.size() >= most_lookups) return nullptr;
  const Object* found = lookups_.emplace_back(search(name, requester)).found;
  if (found != nullptr) by_name_.emplace(name, found);
  return found;
}

LinkGraph::Lookup LinkGraph::search(const std::string& name, const Object* requester) {
  std::vector<const ElfFile*> requesters;
  for (const Object* each = requester; each != nullptr; each = each->loaded_by) {
    requesters.push_back(&each->file);
  }
  Lookup lookup{name, requester};
  for (const LibrarySearch::Place& place : search_.places(name, requesters)) {
    if (lookup.found == nullptr) {
      add_once(lookup.searched, place.folder);
      if (place.folder == loader_cache_file) consulted_.insert(place.folder);
      consulted_.insert(place.absent_folders.begin(), place.absent_folders.end());
    }
    for (const std::string& path : place.candidates) {
      if (lookup.found != nullptr) {
        lookup.later_candidates.push_back(path);
        continue;
      }
      consulted_.insert(path);
      ElfFile file = read_elf_file(path);
      if (!file.problem || !is_passed_over(file.problem->defect)) {
        lookup.found = add(std::move(file), requester);
      } else if (file.problem->defect != Defect::missing) {
        lookup.skipped.push_back(*file.problem);
      }
    }
  }
  return lookup;
}

// Breadth first, as the loader goes: the first object to ask for a name decides which file it is.
void LinkGraph::load_dependencies() {
  for (; completed_ < objects_.size(); ++completed_) {
    const Object& object = objects_[completed_];
    for (const std::string& name : object.file.needed) load(name, &object);
  }
}

}  // namespace archreg
