#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/hub_syntax.hpp"
#include "support/strings.hpp"

namespace archreg {

// How a command line that starts the engine is taken apart. Among options, "$NAME" is a variable.
struct LaunchSyntax {
  Strings subcommands;    // One of these follows the program.
  Strings modules;        // These start it too, after "python -m".
  Strings model_options;  // One that ends in "=" is joined to its value.
  Strings revision_options;
  Strings hub_options;       // These name a repository of GGUFs, as ORG/NAME[:QUANT].
  Strings hub_file_options;  // These name one of its files.
  Strings usual_quants;      // Without a QUANT, the engine takes the first of these that is there.
  Strings settings_options;  // These name a YAML file, whose keys are options.
  Strings folder_options;    // Without a model, it serves each GGUF in the folder that these name,
  std::string projector_option;  // and gives it the projector that lies beside it.
  Strings unread_options;        // These name models that archreg cannot read.
  Strings programs;  // If this is set, the adapter knows the arguments of no other program.

  // These help to read a launch's output.
  Strings ready;             // After one of these phrases, earlier errors are no failure.
  Strings stopping;          // After one of these, a process that has gone was told to go.
  std::string logged_model;  // A pattern whose first group is the model.
  std::string guide;         // The absolute path of its guide to logs, if it has one.
  std::string port;          // Where it listens unless it is told otherwise.

  Strings commands;  // Each is "PROGRAM SUBCOMMAND", and starts what its first program does.

  bool operator==(const LaunchSyntax&) const = default;
};

// Every rehearsal has these. An adapter waives one that its engine does without.
inline Strings usual_stages() { return {"config", "tokenizer", "build", "weights"}; }

// How `archreg engines install NAME` gets an engine. engines/installer.sh follows it.
struct Recipe {
  std::string name;
  Strings words;  // The installer, the package, and then what docs/adapters.md describes.

  const std::string& package() const { return words.at(1); }
  bool operator==(const Recipe&) const = default;
};

// An adapter's engine.yaml: all that archreg knows of an engine before it asks it.
// docs/adapters.md describes each key.
struct Manifest {
  std::string kind;  // The name of the adapter's folder.
  std::string file;

  bool is_native = false;  // Otherwise it is a Python package.
  std::string adapter;     // The absolute path of its code.
  Strings formats;
  bool runs_model_code = false;
  Strings stages = usual_stages();

  Strings errors;  // The absolute paths of the files that make up its table of errors.

  std::string control;  // The absolute path of a sound model's saved skeleton, if it has one.
  std::string fixes;    // That of its guide to fixes. Without one, none is searched for.
  bool is_last_resort = false;  // `check` prefers any other engine for its formats.
  LaunchSyntax launch;
  HubSyntax hub;
  Strings programs;
  Strings installed_with;
  std::string package;
  std::string library;
  Strings library_folders;
  Strings bundled_with;  // The prefix of such a program may hold the library.

  Strings variables;
  Strings shown_variables;

  std::vector<Recipe> recipes;

  // The engine's own variables start so.
  std::string variable_prefix() const { return upper_case(kind.substr(0, kind.find('.'))) + "_"; }

  bool operator==(const Manifest&) const = default;
};

using Manifests = std::vector<std::shared_ptr<const Manifest>>;

// Throws UsageError, with the file, the line and the key.
Manifest parse_manifest(std::string text, const std::string& file);

// Throws UsageError, with the names that there are, if no adapter has such a recipe.
const Recipe& recipe_named(const std::string& name, const Manifests& adapters);

// Reads every FOLDER/KIND/engine.yaml. Of two adapters of one kind, the earlier one is kept.
// If `wanted` names any kinds, in lower case, the others are not read.
Manifests read_manifests(const Strings& folders, const Strings& wanted = {});

}  // namespace archreg
