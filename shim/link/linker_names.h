// The symbols besides `__start_` and `__stop_` that each link defines for itself on ELF.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace orcjit {

constexpr llvm::StringLiteral ElfHeaderName = "__ehdr_start";

/// For a bound such as `__init_array_start`, the name of its section without the dot. Else empty.
inline llvm::StringRef functionTableOf(llvm::StringRef Name) {
  bool IsBound =
      Name.consume_front("__") && (Name.consume_back("_start") || Name.consume_back("_end"));
  return IsBound && (Name == "preinit_array" || Name == "init_array" || Name == "fini_array") ? Name
                                                                                              : "";
}

inline bool isDefinedByEachLink(llvm::StringRef Name) {
  return Name == ElfHeaderName || !functionTableOf(Name).empty();
}

} // namespace orcjit
