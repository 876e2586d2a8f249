#pragma once

#include <cstddef>
#include <functional>

namespace archreg {

// Calls `work` with each index below `count`, on up to `threads` threads, this one included. After
// an exception no further call begins, and the first is thrown again.
void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work);

}  // namespace archreg
