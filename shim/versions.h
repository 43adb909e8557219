// Everything that differs between the supported versions of LLVM.
#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/TargetParser/Triple.h"

#if LLVM_VERSION_MAJOR < 19 || LLVM_VERSION_MAJOR > 23
#error "orcjit supports LLVM 19 to 23"
#endif

namespace orcjit {

/// A triple as the target registry and modules take it: a string before LLVM 21.
inline auto tripleArgument(const llvm::Triple &T) {
#if LLVM_VERSION_MAJOR >= 21
  return T;
#else
  return T.str();
#endif
}

/// The name in a row of a target's table of CPUs or features.
template <typename Row> const char *keyOf(const Row &R) {
#if LLVM_VERSION_MAJOR >= 23
  return R.key();
#else
  return R.Key;
#endif
}

} // namespace orcjit
