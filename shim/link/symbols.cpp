// Tells the client where a graph's global definitions and all of its functions landed.
#include "session.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {

void keepFunctionSymbols(Graph &Unit) {
  // Where blocks may be pruned, marking them live would also keep the COMDATs that nothing uses.
  for (const NamedFunction &F : Unit.Functions)
    if (Unit.WholeFdes)
      F.Sym->setLive(true);
    else if (Block &B = F.Sym->getBlock(); !B.isZeroFill())
      B.addEdge(Edge::KeepAlive, 0, *F.Sym, 0);
}

Error reportSymbols(LinkGraph &G) {
  const Client &C = ActiveLink::Current->Caller;
  Graph &Unit = ActiveLink::Current->Unit;
  displaceAliases(Unit, G);

  auto &Functions = Unit.Functions;
  if (Unit.WholeFdes) {
    // Only the aliases that were displaced have left their blocks.
    erase_if(Functions, [](const NamedFunction &F) { return !F.Sym->isDefined(); });
  } else {
    // The symbols of a block that was pruned are gone.
    DenseSet<Symbol *> Surviving(G.defined_symbols().begin(), G.defined_symbols().end());
    erase_if(Functions, [&](const NamedFunction &F) { return !Surviving.contains(F.Sym); });
  }
  stable_sort(Functions, [](const NamedFunction &A, const NamedFunction &B) {
    return std::pair(A.Sym->getAddress(), A.IsLocal) < std::pair(B.Sym->getAddress(), B.IsLocal);
  });

  // COFF's symbols have no size, so such a function ends at the next one or with its block.
  orc::ExecutorAddr Start(~uint64_t(0)), Next = Start;
  for (const NamedFunction &F : reverse(Functions)) {
    if (F.Sym->getAddress() != Start)
      Next = std::exchange(Start, F.Sym->getAddress());
    if (!F.Sym->getSize())
      F.Sym->setSize(std::min(Next, F.Sym->getBlock().getRange().End) - Start);
  }

  for (const NamedFunction &F : Functions)
    if (F.Sym->getSize())
      C.OnFunction(C.Context, Bytes::of(F.Name), F.Sym->getAddress().getValue(), F.Sym->getSize());
  for (auto &[Name, D] : Unit.Definitions)
    C.OnSymbol(C.Context, Bytes::of(Name), D.Sym->getAddress().getValue(), D.Sym->getSize(),
               D.Object, D.Hidden, D.IsCode);
  return Error::success();
}

} // namespace orcjit
