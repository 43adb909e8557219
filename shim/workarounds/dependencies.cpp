// Symptom: linking a module of 2,000 small functions takes up to minutes, and another time each
// run. Cause: ORC works out which global symbols depend on which, by eliminating the other blocks
// one by one. That is cubic in the neighbours of a block, and code has an unwind record for each
// function. This can go when every supported LLVM skips that for a graph with no global symbol.
#include "../link/graph.h"

using namespace llvm;
using namespace llvm::jitlink;

/// ORC does not follow an edge to an absolute symbol, and a fixup only needs its address.
Error orcjit::hideDependencies(LinkGraph &G) {
  // The message for a fixup that is out of range asks a target with no name for its section.
  auto Unnamed = symbolName(G, "a local label");
  for (Block *B : G.blocks())
    for (Edge &E : B->edges())
      if (Symbol &Target = E.getTarget(); Target.isDefined()) {
        if (!Target.hasName())
          Target.setName(Unnamed);
        G.makeAbsolute(Target, Target.getAddress());
      }
  return Error::success();
}
