#pragma once

// Steps through a pickle's opcodes, and carries out none.

#include <cstdint>
#include <string_view>

namespace archreg {

struct PickleStep {
  enum class Kind : std::uint8_t {
    text,           // The operand is a string,
    number,         // a little-endian integer,
    global,         // "module\nname",
    remember,       // or the place in the memo at which the last value is put,
    recall,         // or from which one is taken.
    persistent_id,  // The last value names a storage.
    other_import,   // It names something to call, in a way that PyTorch does not write.
    stop,
    other,
    unknown,  // This is no opcode.
    cut,      // The bytes end within the step.
  };
  Kind kind = Kind::cut;
  std::string_view operand;
};

// Takes one step off the front of `bytes`, unless it is `cut`.
PickleStep next_pickle_step(std::string_view& bytes);

}  // namespace archreg
