// Everything that differs between the supported versions of LLVM.
#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/Triple.h"

#include <memory>

#if LLVM_VERSION_MAJOR < 19 || LLVM_VERSION_MAJOR > 23
#error "orcjit supports LLVM 19 to 23"
#endif

// Since LLVM 20, a graph interns its names in a pool. Since 22, a mapper is shown the graph.
#if LLVM_VERSION_MAJOR >= 20
#define ORCJIT_AND_POOL(Pool) , Pool
#define ORCJIT_SINCE_LLVM_20(...) __VA_ARGS__
#else
#define ORCJIT_AND_POOL(Pool)
#define ORCJIT_SINCE_LLVM_20(...)
#endif
#if LLVM_VERSION_MAJOR >= 21
#define ORCJIT_SINCE_LLVM_21(...) __VA_ARGS__
#else
#define ORCJIT_SINCE_LLVM_21(...)
#endif
#if LLVM_VERSION_MAJOR >= 22
#define ORCJIT_GRAPH_AND llvm::jitlink::LinkGraph &,
#else
#define ORCJIT_GRAPH_AND
#endif

namespace orcjit {

template <typename Graph, typename Pool, typename KindName>
auto newGraph(std::string Name, [[maybe_unused]] Pool Names, const llvm::Triple &T,
              KindName Kinds) {
#if LLVM_VERSION_MAJOR >= 20
  return std::make_unique<Graph>(Name, Names, T, llvm::SubtargetFeatures(), Kinds);
#else
  return std::make_unique<Graph>(Name, T, Kinds);
#endif
}

/// The text of a JITLink symbol's name.
template <typename Name> llvm::StringRef textOf(const Name &N) {
#if LLVM_VERSION_MAJOR >= 20
  return *N;
#else
  return N;
#endif
}

/// A name for a symbol of `G`. The text must outlast the graph.
template <typename Graph> auto symbolName([[maybe_unused]] Graph &G, llvm::StringRef Text) {
#if LLVM_VERSION_MAJOR >= 20
  return G.intern(Text);
#else
  return Text;
#endif
}

/// Unwraps the result of JITLink's functions that create stubs, which was an `Expected` before LLVM
/// 20.
template <typename Result> auto &stubOf(Result &&R) {
#if LLVM_VERSION_MAJOR >= 20
  return R;
#else
  return cantFail(std::move(R));
#endif
}

/// A triple as the target registry and modules take it: a string before LLVM 21.
inline auto tripleArgument(const llvm::Triple &T) {
#if LLVM_VERSION_MAJOR >= 21
  return T;
#else
  return T.str();
#endif
}

/// A triple as `createMCSubtargetInfo` takes it: a string before LLVM 22.
inline auto subtargetTriple(const llvm::Triple &T) {
#if LLVM_VERSION_MAJOR >= 22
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
