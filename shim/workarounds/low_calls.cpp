// Symptom: on x86-64, `call *f@GOTPCREL(%rip)` jumps to a wild address if `f` is below 4 GiB, as
// the functions of an executable that is not position-independent are.
// Cause: JITLink relaxes it to a relative call, and then writes the absolute address.
// This file can go when `optimizeGOTAndStubAccesses` is fixed in every supported LLVM.
#include "../link/graph.h"

#include "llvm/ExecutionEngine/JITLink/x86_64.h"

using namespace llvm;
using namespace llvm::jitlink;

void orcjit::keepLowCallsIndirect(LinkGraph &G) {
  const Triple &TT = G.getTargetTriple();
  // The reader makes a nameless symbol at 0 of each object's null symbol.
  auto IsLow = [](Symbol *S) {
    return S->isAbsolute() && S->hasName() && isUInt<32>(S->getAddress().getValue());
  };
  if (TT.getArch() != Triple::x86_64 || TT.isOSBinFormatCOFF() ||
      none_of(G.absolute_symbols(), IsLow))
    return;
  for (Block *B : G.blocks())
    for (Edge &E : B->edges())
      if (E.getKind() == x86_64::RequestGOTAndTransformToPCRel32GOTLoadRelaxable &&
          IsLow(&E.getTarget())) {
        E.setKind(x86_64::RequestGOTAndTransformToDelta32);
        E.setAddend(E.getAddend() - 4);
      }
}
