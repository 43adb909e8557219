// Joins link graphs, so that objects which are added together are placed together.
#include "graph.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
/// Gives an object's blocks addresses above those of all earlier objects. JITLink orders blocks,
/// and parses unwind tables, by the addresses that they have before the layout.
///
/// The objects are packed closely: LLVM 19 hashes only the low 32 bits of an address, so objects at
/// multiples of 4 GiB would all collide.
void moveAbove(uint64_t &Next, LinkGraph &G) {
  uint64_t Base = Next = alignTo(Next + 1, 16);
  // Mach-O's sections refer to each other by their distance. Elsewhere only their order matters.
  bool KeepDistance = G.getTargetTriple().isOSBinFormatMachO();
  std::vector<Block *> Blocks;
  for (Section &S : G.sections())
    // Mach-O's common symbols have no address, which JITLink writes as 0.
    if (!KeepDistance || S.getName() != "__common")
      append_range(Blocks, S.blocks());
  // The order holds across sections, since some will be joined.
  stable_sort(Blocks, [](Block *A, Block *B) { return A->getAddress() < B->getAddress(); });
  for (Block *B : Blocks) {
    uint64_t Address =
        KeepDistance ? Base + B->getAddress().getValue() : alignToBlock(Next + 1, *B);
    B->setAddress(orc::ExecutorAddr(Address));
    Next = std::max(Next, Address + B->getSize());
  }
}
} // namespace

Section &sectionLike(LinkGraph &G, StringRef Stem, orc::MemProt Prot, orc::MemLifetime Lifetime) {
  std::string Name = Stem.str();
  while (Section *S = G.findSectionByName(Name)) {
    // JITLink parses only the section that has this very name, and compilers differ on whether it
    // is writable.
    if (S->getMemLifetime() == Lifetime && (S->getMemProt() == Prot || Name == ".eh_frame"))
      return *S;
    Name += '\'';
  }
  Section &S = G.createSection(keep(G, Name), Prot);
  S.setMemLifetime(Lifetime);
  return S;
}

std::vector<Block *> blocksInOrder(Section &S) {
  std::vector<Block *> Blocks(S.blocks().begin(), S.blocks().end());
  llvm::sort(Blocks, [](Block *A, Block *B) { return A->getAddress() < B->getAddress(); });
  return Blocks;
}

Block &copyBlock(LinkGraph &G, const Block &B, Section &To) {
  return B.isZeroFill() ? G.createZeroFillBlock(To, B.getSize(), B.getAddress(), B.getAlignment(),
                                                B.getAlignmentOffset())
                        : G.createContentBlock(To, B.getContent(), B.getAddress(), B.getAlignment(),
                                               B.getAlignmentOffset());
}

DenseMap<Symbol *, Symbol *> merge(Graph &Into, LinkGraph &From) {
  LinkGraph &G = *Into.G;
  if (!Into.NextAddress) {
    moveAbove(Into.NextAddress, G);
    for (Symbol *S : G.external_symbols())
      Into.Externals[nameOf(*S)] = S;
  }
  moveAbove(Into.NextAddress, From);

  DenseMap<Block *, Block *> Blocks;
  for (Section &S : From.sections()) {
    if (!isLinked(S))
      continue;
    Section &To = sectionLike(G, S.getName(), S.getMemProt(), S.getMemLifetime());
    for (Block *B : S.blocks())
      Blocks[B] = &copyBlock(G, *B, To);
  }

  // JITLink's GOT has one entry for each name, so two objects' symbols must not share one.
  auto Renamed = [&](const Symbol &S) {
    return keep(G, nameOf(S) + "'" + Twine(Into.Objects.size()));
  };
  DenseMap<Symbol *, Symbol *> Symbols;
  for (Symbol *S : From.defined_symbols())
    if (Block *B = Blocks.lookup(&S->getBlock()))
      Symbols[S] = S->hasName() ? &G.addDefinedSymbol(*B, S->getOffset(), Renamed(*S), S->getSize(),
                                                      Linkage::Strong, Scope::Local,
                                                      S->isCallable(), S->isLive())
                                : &G.addAnonymousSymbol(*B, S->getOffset(), S->getSize(),
                                                        S->isCallable(), S->isLive());
  for (Symbol *S : From.absolute_symbols())
    Symbols[S] = &G.addAbsoluteSymbol(Renamed(*S), S->getAddress(), S->getSize(), Linkage::Strong,
                                      Scope::Local, S->isLive());

  for (Symbol *S : From.external_symbols()) {
    Symbol *&Known = Into.Externals[nameOf(*S)];
    if (!Known)
      Known = &G.addExternalSymbol(nameOf(*S), 0, true);
    if (!S->isWeaklyReferenced())
      Known->setWeaklyReferenced(false);
    Symbols[S] = Known;
  }

  for (auto [Old, New] : Blocks)
    for (Edge &E : Old->edges())
      New->addEdge(E.getKind(), E.getOffset(), *Symbols[&E.getTarget()], E.getAddend());
  return Symbols;
}

} // namespace orcjit
