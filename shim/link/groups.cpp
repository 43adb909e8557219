// What follows from a COMDAT's losing. src/link/elf/groups.rs decides that for ELF, and for COFF
// the group loses with its name.
#include "coff.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
bool isCode(const Block &B) {
  return (B.getSection().getMemProt() & orc::MemProt::Exec) != orc::MemProt::None;
}
} // namespace

DenseSet<Block *> findUnusedBlocks(Graph &Unit) {
  LinkGraph &G = *Unit.G;
  DenseSet<Block *> Unused;
  for (Section &S : G.sections())
    if (coff::is(G) ? !Unit.Overridden.empty() : isOptional(S))
      Unused.insert(S.blocks().begin(), S.blocks().end());
  if (Unused.empty())
    return Unused;

  std::vector<Block *> Next;
  for (Block *B : G.blocks())
    if (isLinked(B->getSection()) && !Unused.contains(B))
      Next.push_back(B);
  auto Use = [&](Symbol &S) {
    if (S.isDefined() && Unused.erase(&S.getBlock()))
      Next.push_back(&S.getBlock());
  };
  for (auto &Entry : Unit.Definitions)
    Use(*Entry.second.Sym);
  for (Symbol *S : G.defined_symbols())
    if (S->isLive())
      Use(*S);
  while (!Next.empty()) {
    Block *B = Next.back();
    Next.pop_back();
    // `.eh_frame` is still one block, and each of its records will go with its function.
    bool IsFrames = B->getSection().getName() == ".eh_frame";
    for (Edge &E : B->edges())
      if (!(IsFrames && E.getTarget().isDefined() && isCode(E.getTarget().getBlock())))
        Use(E.getTarget());
  }
  return Unused;
}

void coff::unlistLostSections(Graph &Unit) {
  LinkGraph &G = *Unit.G;
  // The reader ties each associative section to its leader with such an edge.
  SmallVector<Block *> Next;
  DenseSet<Block *> Seen;
  auto AddAssociates = [&](Block &Leader) {
    for (Edge &E : Leader.edges())
      if (E.getKind() == Edge::KeepAlive && Seen.insert(&E.getTarget().getBlock()).second)
        Next.push_back(&E.getTarget().getBlock());
  };
  DenseSet<Block *> Winners;
  if (!Unit.Overridden.empty())
    for (auto &Entry : Unit.Definitions)
      if (Entry.second.Sym->isDefined())
        Winners.insert(&Entry.second.Sym->getBlock());
  for (auto &Loser : Unit.Overridden)
    if (Loser.first->isDefined() && !Winners.contains(&Loser.first->getBlock()))
      AddAssociates(Loser.first->getBlock());
  // `LinkGraph::transferBlock` leaves a block pointing at its old section, so each is copied.
  DenseMap<Block *, Block *> Copies;
  while (!Next.empty()) {
    Block &B = *Next.pop_back_val();
    AddAssociates(B);
    Section &S = B.getSection();
    StringRef Group = S.getName().rtrim('\'').split('$').first;
    if (!is_contained({".text", ".data", ".rdata", ".bss", ".pdata", ".xdata"}, Group)) {
      bool IsWritable = (S.getMemProt() & orc::MemProt::Write) != orc::MemProt::None;
      StringRef Kind = isCode(B) ? ".code" : IsWritable ? ".data" : ".constants";
      Copies[&B] = &copyBlock(G, B, sectionLike(G, (OptionalPrefix + Kind).str(), S.getMemProt()));
      for (Edge &E : B.edges())
        Copies[&B]->addEdge(E);
    }
  }
  if (Copies.empty())
    return;
  for (Symbol *S : std::vector<Symbol *>(G.defined_symbols().begin(), G.defined_symbols().end()))
    if (Block *Copy = Copies.lookup(&S->getBlock()))
      G.transferDefinedSymbol(*S, *Copy, S->getOffset(), S->getSize());
  for (auto &Moved : Copies)
    G.removeBlock(*Moved.first);
}

} // namespace orcjit
