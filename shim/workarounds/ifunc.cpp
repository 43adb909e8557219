// Symptom: an ELF object with an ifunc fails with "Could not find symbol at given index".
// Cause: JITLink skips symbols of type STT_GNU_IFUNC.
// This file can go when every supported LLVM links ifuncs.
#include "../link/graph.h"

#include "llvm/Object/ELF.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {

std::vector<StringRef> hideIfuncs(MutableArrayRef<char> Object) {
  std::vector<StringRef> Names;
  StringRef Contents(Object.data(), Object.size());
  if (!Contents.starts_with("\177ELF"))
    return Names;
  // Errors are dropped here, since JITLink will report the same ones.
  auto File = expectedToOptional(object::ELF64LEFile::create(Contents));
  auto Sections = File ? expectedToOptional(File->sections()) : std::nullopt;
  if (!Sections)
    return Names;
  for (const auto &Table : *Sections) {
    if (Table.sh_type != ELF::SHT_SYMTAB)
      continue;
    auto Symbols = expectedToOptional(File->symbols(&Table));
    auto Strings = expectedToOptional(File->getStringTableForSymtab(Table));
    if (!Symbols || !Strings)
      continue;
    for (const auto &S : *Symbols)
      if (S.getType() == ELF::STT_GNU_IFUNC)
        if (auto Name = expectedToOptional(S.getName(*Strings))) {
          const_cast<object::ELF64LE::Sym &>(S).setType(ELF::STT_FUNC);
          Names.push_back(*Name);
        }
  }
  return Names;
}

std::vector<Ifunc> addIfuncStubs(LinkGraph &G, ArrayRef<StringRef> Names) {
  std::vector<Ifunc> Made;
  if (Names.empty())
    return Made;
  DenseSet<StringRef> Wanted(Names.begin(), Names.end());
  std::vector<Symbol *> Ifuncs;
  for (Symbol *S : G.defined_symbols())
    if (Wanted.contains(nameOf(*S)) && isAllocated(S->getBlock().getSection()))
      Ifuncs.push_back(S);
  llvm::sort(Ifuncs, [](Symbol *A, Symbol *B) { return nameOf(*A) < nameOf(*B); });

  Section &Slots = sectionLike(G, "$ifunc_slots", orc::MemProt::Read | orc::MemProt::Write);
  Section &Stubs = sectionLike(G, "$ifunc_stubs", orc::MemProt::Read | orc::MemProt::Exec);
  for (Symbol *S : Ifuncs) {
    Symbol &Resolver = G.addAnonymousSymbol(S->getBlock(), S->getOffset(), 0, true, true);
    Block &Pointer = G.createZeroFillBlock(Slots, 8, orc::ExecutorAddr(), 8, 0);
    Symbol &Slot = G.addAnonymousSymbol(Pointer, 0, 8, false, true);
    Symbol &Stub = stubOf(getPointerJumpStubCreator(G.getTargetTriple())(G, Stubs, Slot));
    G.transferDefinedSymbol(*S, Stub.getBlock(), 0, Stub.getSize());
    Made.push_back({&Slot, &Resolver});
  }
  return Made;
}

} // namespace orcjit
