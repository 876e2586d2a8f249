#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.hpp"

namespace archreg {

// Opens for reading without waiting for a FIFO's writer. Empty, with errno set, on failure.
Descriptor open_for_reading(const std::string& path);

// Nothing, with errno set, if the file cannot be read; EFBIG if it is longer than `limit`.
std::optional<std::string> read_file(const std::string& path, std::size_t limit = 16 << 20);

// Readers see the old content or the new, never a mixture. Throws Error.
void replace_file(const std::string& path, std::string_view content);

// Sorted names. Nothing, with errno set, if the folder cannot be read.
std::optional<std::vector<std::string>> list_folder(const std::string& path);

bool exists(const std::string& path);  // A dangling link exists.
bool is_folder(const std::string& path);
bool is_regular_file(const std::string& path);
bool same_file(const std::string& first, const std::string& second);

std::string file_name(std::string_view path);
std::string parent_folder(std::string_view path);
std::string link_target(const std::string& path);  // Empty if `path` is not a link.
std::string real_path(const std::string& path);    // `path` itself if it does not resolve.

// Keeps links and "..": a virtual environment's interpreter works only under its own name.
std::string absolute_path(const std::string& path, const std::string& base = {});

}  // namespace archreg
