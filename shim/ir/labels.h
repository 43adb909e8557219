// What tiering needs to know of the labels whose addresses a function takes.
#pragma once

#include "llvm/IR/Function.h"

namespace orcjit {

/// Whether the address of each of `F`'s labels only ever reaches an `indirectbr` of the very call
/// that took it. Two copies of such a function can each have labels, and tables of them, of their
/// own. That is true of a function with no such label too.
bool labelsAreConfined(const llvm::Function &F);

} // namespace orcjit
