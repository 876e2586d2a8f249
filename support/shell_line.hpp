// Command lines that must give back their very words, however odd those are.
#pragma once

#include <string>

namespace archreg {

// Any POSIX shell reads this as `text`, unless that has bytes which are no UTF-8, and so cannot
// stand in JSON. Those take $'...'.
std::string exact_shell_word(const std::string& text);

// A line of such words with nothing in it that a terminal would have to escape, or would act on.
std::string pasteable_line(const std::string& line);

}  // namespace archreg
