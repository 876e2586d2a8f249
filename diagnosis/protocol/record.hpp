#pragma once

#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/strings.hpp"

namespace archreg {

// What the parser throws for a record that breaks the protocol. It never leaves diagnosis/protocol.
struct MalformedRecord : Error {
  using Error::Error;
};

// One line of the worker protocol, which docs/architecture.md describes. The accessors throw
// MalformedRecord.
class Record {
 public:
  explicit Record(std::string_view line);

  const std::string& kind() const { return fields_[0]; }
  std::size_t size() const { return fields_.size(); }
  const std::string& field(std::size_t index) const;
  const std::string& name(std::size_t index) const;
  std::string message(std::size_t index) const;  // Long ones are cut.
  std::uint64_t hexadecimal(std::size_t index) const;

 private:
  Strings fields_;
};

const std::string& checked_name(const std::string& name);

// The line that holds these fields, without its newline.
std::string record_text(const Strings& fields);

}  // namespace archreg
