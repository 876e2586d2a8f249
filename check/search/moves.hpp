// The changes that may cure a launch's present fault, in the order in which they are worth a try.
#pragma once

#include "check/search/draft.hpp"

namespace archreg {

struct Move {
  enum class Kind {
    repair,
    split,      // It spreads the model otherwise.
    economy,    // It saves memory.
    resort,     // It does so at a high cost.
    experiment  // It only shows whether the moves that follow it can help.
  };
  Kind kind = Kind::repair;
  Draft draft;
};
using Moves = std::vector<Move>;

// Where a search stands: `draft` came of `launch`, last by such a move, and fared as `trial` says.
struct Position {
  const Draft& launch;
  const Draft& draft;
  Move::Kind last_move;
  const Trial& trial;
};

// What the adapter and its table of errors propose.
std::vector<Draft> proposed_drafts(const Draft& draft, const Trial& trial);

Moves argument_moves(const Position& position, const SearchGround& ground);
Moves split_moves(const Position& position, std::size_t refused, const SearchGround& ground);
Moves memory_moves(const Position& position, const SearchGround& ground);

}  // namespace archreg
