#include "check/plain_arguments.hpp"

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// Options are abbreviated, nested in JSON and added each month, so no list of them would do. What
// counts is the form of a value: a class takes a dot or a colon, and a file takes a slash or
// exists. The words only catch options whose value is a bare module, or a file that is yet to be
// written.
bool is_option_for_code(const std::string& option) {
  const Strings words = split(lower_case(option), "-_.");
  return std::ranges::any_of(words, [](const std::string& word) {
    return has({"cls", "class", "code", "module", "modules", "plugin", "plugins", "middleware",
                "path", "file", "dir"},
               word);
  });
}

bool is_qualified_name(const std::string& value) {
  const auto starts_name = [](unsigned char byte) {
    return std::isalpha(byte) != 0 || byte == '_' || byte > 0x7f;
  };
  return std::ranges::adjacent_find(value, [&](char mark, char next) {
           return (mark == '.' || mark == ':') && starts_name(next);
         }) != value.end();
}

}  // namespace

// The argument's options, JSON keys and values. A colon parts them only after a key's quote.
bool names_code_or_file(const std::string& argument) {
  if (contains_any(argument, {"/", "\\", "~", "$", "@", std::string_view("\0", 1)})) return true;
  const std::string marked =
      replace_all(replace_all(replace_all(argument, " ", ""), "'", "\""), "\":", "\n\"");
  const Strings pieces = split(marked, "=,\"{}[]");
  return exists(argument) || std::ranges::any_of(pieces, [&](const std::string& piece) {
           const bool is_option = &piece == pieces.data() && argument.starts_with('-');
           if (is_option || piece.ends_with('\n'))
             return is_option_for_code(std::string(trim(piece)));
           return is_qualified_name(piece) || exists(piece);
         });
}

void refuse_code_and_files(const Strings& arguments) {
  std::string option = "an argument";
  for (const std::string& argument : arguments) {
    if (argument.starts_with('-'))
      option = argument.substr(0, std::min<std::size_t>(argument.find('='), 64));
    if (!names_code_or_file(argument)) continue;
    throw UsageError(fmt::format(
        "the daemon refuses {}, which could name code or a file on its host; leave that out, "
        "or check without --server",
        option));
  }
}

}  // namespace archreg
