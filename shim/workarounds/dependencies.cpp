// Symptom: linking a module of 2,000 small functions takes up to minutes, and the time varies from
// run to run.
// Cause: ORC works out which global symbols depend on which, by eliminating the other blocks one by
// one. That is cubic in the neighbours of a block, and code has an unwind record for each function.
// https://github.com/llvm/llvm-project/pull/189298, which came after LLVM 22, replaces that
// algorithm. This can go when every supported LLVM has it, if such a module then links as fast.
#include "../link/graph.h"

using namespace llvm;
using namespace llvm::jitlink;

/// Makes the target of every edge an absolute symbol. ORC does not follow edges to those, and a
/// fixup only needs the address.
Error orcjit::hideDependencies(LinkGraph &G) {
  // JITLink's message for a fixup that is out of range asks an unnamed target for its section, and
  // an absolute symbol has none.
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
