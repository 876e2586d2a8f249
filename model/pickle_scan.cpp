#include "model/pickle_scan.hpp"

#include <algorithm>
#include <array>

#include "model/file_pieces.hpp"

namespace archreg {
namespace {

// How an operand's length is told: by the opcode, by a count of `size` bytes, or as `size` lines.
enum class OperandForm : std::uint8_t { fixed, counted, lines };

struct OpcodeGroup {
  std::string_view opcodes;
  PickleStep::Kind kind;
  OperandForm form;
  std::size_t size;
};

constexpr auto opcode_groups = [] {
  using enum PickleStep::Kind;
  using enum OperandForm;
  return std::to_array<OpcodeGroup>(
      {{"q", remember, fixed, 1},
       {"r", remember, fixed, 4},
       {"h", recall, fixed, 1},
       {"j", recall, fixed, 4},
       {"K", number, fixed, 1},
       {"M", number, fixed, 2},
       {"J", number, fixed, 4},
       {"\x8a", number, counted, 1},
       {"U\x8c", text, counted, 1},
       {"TX", text, counted, 4},
       {"c", global, lines, 2},
       {"Q", persistent_id, fixed, 0},
       {".", stop, fixed, 0},
       {"(012NRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x94\x97\x98", other, fixed, 0},
       {"\x80", other, fixed, 1},
       {"G\x95", other, fixed, 8},
       {"C", other, counted, 1},
       {"B\x8b", other, counted, 4},
       {"\x8d\x8e\x96", other, counted, 8},
       {"FILPSVgp", other, lines, 1},
       {"i", other_import, lines, 2},
       {"\x93", other_import, fixed, 0},
       {"\x82", other_import, fixed, 1},
       {"\x83", other_import, fixed, 2},
       {"\x84", other_import, fixed, 4}});
}();

}  // namespace

PickleStep next_pickle_step(std::string_view& bytes) {
  if (bytes.empty()) return {};
  const auto* group = std::ranges::find_if(opcode_groups, [&](const OpcodeGroup& each) {
    return each.opcodes.find(bytes.front()) != std::string_view::npos;
  });
  std::string_view rest = bytes.substr(1);
  if (group == opcode_groups.end()) {
    bytes = rest;
    return {PickleStep::Kind::unknown};
  }
  std::uint64_t size = group->size;
  if (group->form == OperandForm::counted) {
    if (rest.size() < group->size) return {};
    size = little_endian(rest.substr(0, group->size));
    rest.remove_prefix(group->size);
  } else if (group->form == OperandForm::lines) {
    size = 0;
    for (std::size_t line = 0; line < group->size; ++line) {
      size = rest.find('\n', size) + 1;
      if (size == 0) return {};
    }
  }
  if (size > rest.size()) return {};
  bytes = rest.substr(size);
  return {group->kind, rest.substr(0, group->form == OperandForm::lines ? size - 1 : size)};
}

}  // namespace archreg
