#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// Where text had to be cut before it was masked, this much beside the cut is dropped.
inline constexpr std::size_t longest_secret = 1 << 10;

// Masks secrets in evidence, which ends up in caches, logs and public bug reports: the values of
// variables and options named like secrets, wherever they are printed, and all that
// support/secret_forms.hpp recognises. Text must be masked before it is cut.
class Secrets {
 public:
  explicit Secrets(const Environment& environment) { learn(environment); }
  void learn(const Environment& environment);
  void learn_arguments(const Strings& arguments);  // Such as the value of --api-key.

  std::string masked(std::string text) const;

  // Masks `text`, and then keeps at most its first `longest` bytes.
  std::string masked_start(std::string text, std::size_t longest) const;

  static bool is_secret_name(std::string_view variable);

 private:
  void learn_value(std::string_view value);

  Strings values_;  // Longest first.
};

}  // namespace archreg
