#pragma once

#include <exception>
#include <string>

#include "model/model.hpp"

namespace archreg {

// Ends the reading of a model from deep inside a parser. It never leaves model.
struct ModelProblem : std::exception {
  explicit ModelProblem(Diagnosis found) : diagnosis(std::move(found)) {}
  const char* what() const noexcept override { return diagnosis.summary.c_str(); }

  Diagnosis diagnosis;
};

inline constexpr const char* download_again = "Download the file again.";

// In all of these, `predicate` completes a sentence that starts with the file's name.
[[noreturn]] inline void throw_problem(Cause cause, const std::string& file,
                                       const std::string& predicate, const std::string& remedy,
                                       Values facts) {
  throw ModelProblem({.cause = cause,
                      .culprit = file,
                      .summary = file + " " + predicate + ".",
                      .remedy = remedy,
                      .facts = std::move(facts)});
}

[[noreturn]] inline void throw_incomplete(const std::string& file, const std::string& predicate,
                                          const std::string& remedy = download_again,
                                          Values facts = {}) {
  throw_problem(Cause::incomplete_model, file, predicate, remedy, std::move(facts));
}

[[noreturn]] inline void throw_invalid(const std::string& file, const std::string& predicate,
                                       const std::string& remedy = download_again,
                                       Values facts = {}) {
  throw_problem(Cause::invalid_model, file, predicate, remedy, std::move(facts));
}

[[noreturn]] inline void throw_wrong_artifact(const std::string& file, const std::string& predicate,
                                              const std::string& remedy, Values facts = {}) {
  throw_problem(Cause::wrong_artifact, file, predicate, remedy, std::move(facts));
}

// `kind` is such as "a LoRA adapter"; `base` is empty if the files name none.
[[noreturn]] inline void throw_adapter(const std::string& file, const std::string& kind,
                                       const std::string& base) {
  const bool has_base = !base.empty();
  throw_wrong_artifact(file, "is " + kind + (has_base ? " for " + base : "") + ", not a model",
                       "Check " + (has_base ? base : "the model that it was trained on") +
                           ", and give the engine this adapter beside that model.",
                       {{"base_model", has_base ? Value(base) : Value()}});
}

// Keeps what `fill` had learnt by the time that it met a problem.
template <typename Fill>
Model model_from(Fill fill) {
  Model model;
  try {
    fill(model);
  } catch (ModelProblem& problem) {
    model.problem = std::move(problem.diagnosis);
  }
  return model;
}

}  // namespace archreg
