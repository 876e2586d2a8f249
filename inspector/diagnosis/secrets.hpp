#pragma once

#include <string>

#include "inspector/diagnosis/diagnosis.hpp"
#include "support/environment.hpp"

namespace archreg {

// Masks secrets in evidence, which ends up in caches, logs and public bug reports: the values of
// variables named like secrets, well-known forms of token, and passwords in URLs.
class Secrets {
 public:
  explicit Secrets(const Environment& environment) { learn(environment); }
  void learn(const Environment& environment);

  void learn_arguments(const Strings& arguments);  // Such as the value of --api-key.
  std::string masked(std::string text) const;
  void mask(Diagnosis& diagnosis) const;

  static bool is_secret_name(std::string_view variable);

 private:
  Strings values_;  // Longest first.
};

}  // namespace archreg
