#include "diagnosis/protocol/record.hpp"

#include <fmt/format.h>

namespace archreg {

const std::string& checked_name(const std::string& name) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every caller's string is stored.
  if (is_valid_name(name)) return name;
  throw MalformedRecord(
      fmt::format("'{}' is not a name of 1 to {} bytes without control characters",
                  name.substr(0, 64), longest_name));
}

Record::Record(std::string_view line) : fields_(1) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    char byte = line[i];
    if (byte == '\t') {
      if (fields_.size() == 16) throw MalformedRecord("a record has too many fields");
      fields_.emplace_back();
      continue;
    }
    if (byte == '\\' && i + 1 < line.size()) {
      byte = line[++i];
      if (byte == 't') byte = '\t';
      if (byte == 'n') byte = '\n';
    }
    fields_.back() += byte;
  }
}

const std::string& Record::field(std::size_t index) const {
  if (index >= fields_.size()) throw MalformedRecord("a record lacks a field");
  return fields_[index];
}

const std::string& Record::name(std::size_t index) const { return checked_name(field(index)); }

std::string Record::message(std::size_t index) const { return field(index).substr(0, 8 << 10); }

std::uint64_t Record::hexadecimal(std::size_t index) const {
  return parse_number<std::uint64_t>(field(index), 16).value_or(0);
}

std::string record_text(const Strings& fields) {
  Strings escaped;
  for (const std::string& field : fields) {
    escaped.push_back(
        replace_all(replace_all(replace_all(field, "\\", "\\\\"), "\t", "\\t"), "\n", "\\n"));
  }
  return join(escaped, "\t");
}

}  // namespace archreg
