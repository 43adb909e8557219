// Symptom: an alias such as `table_end`, which reaches past its section or lies outside it, fails
// with "extends 4 bytes past the end of its containing block", or "does not fall within section".
// Cause: a symbol in JITLink is a range within a block, where a linker's is any address.
// So such a symbol is parked inside its section, and moved once that has an address.
// This file can go when every supported LLVM takes such symbols.
#include "../link/graph.h"

#include "llvm/Object/ELF.h"
#include "llvm/Object/MachO.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
// In both formats, errors in the tables are dropped, since JITLink will report the same ones.

Error parkInElf(StringRef Contents, std::vector<ParkedAlias> &Parked) {
  using Word = object::ELF64LE::Word;
  auto File = expectedToOptional(object::ELF64LEFile::create(Contents));
  auto Sections = File ? expectedToOptional(File->sections()) : std::nullopt;
  if (!Sections)
    return Error::success();
  const object::ELF64LE::Shdr *Table = nullptr;
  ArrayRef<Word> WideIndices;
  for (const auto &S : *Sections)
    if (S.sh_type == ELF::SHT_SYMTAB)
      Table = &S;
    else if (S.sh_type == ELF::SHT_SYMTAB_SHNDX)
      WideIndices = expectedToOptional(File->getSHNDXTable(S)).value_or(ArrayRef<Word>());
  auto Symbols = Table ? expectedToOptional(File->symbols(Table)) : std::nullopt;
  if (!Symbols)
    return Error::success();
  for (const auto &Entry : *Symbols) {
    auto &S = const_cast<object::ELF64LE::Sym &>(Entry);
    auto Index = expectedToOptional(File->getSectionIndex(S, *Symbols, WideIndices));
    if (!Index || !*Index || *Index >= Sections->size())
      continue;
    const auto &Home = (*Sections)[*Index];
    uint64_t Value = S.st_value, Size = Home.sh_size;
    if (Value <= Size) {
      S.st_size = std::min<uint64_t>(S.st_size, Size - Value);
      continue;
    }
    S.st_value = 0;
    S.st_size = 0;
    if (!(Home.sh_flags & ELF::SHF_ALLOC))
      continue;
    auto Strings = expectedToOptional(File->getStringTableForSymtab(*Table));
    StringRef Name = Strings ? expectedToOptional(S.getName(*Strings)).value_or("") : "";
    if (Error E = checkDistance(Name, Value, Size))
      return E;
    Parked.push_back({Name, int64_t(Value), "", false, false, false});
  }
  return Error::success();
}

/// The symbol becomes an absolute one. Inside the section, JITLink might take it for the target of
/// the relocations that only give an address.
Error parkInMachO(MemoryBufferRef Object, std::vector<ParkedAlias> &Parked) {
  auto File = expectedToOptional(object::ObjectFile::createMachOObjectFile(Object));
  if (!File || !(*File)->is64Bit() || !(*File)->isLittleEndian())
    return Error::success();
  for (const object::SymbolRef &Ref : (*File)->symbols()) {
    MachO::nlist_64 S = (*File)->getSymbol64TableEntry(Ref.getRawDataRefImpl());
    if (S.n_type & MachO::N_STAB || (S.n_type & MachO::N_TYPE) != MachO::N_SECT)
      continue;
    auto Home = expectedToOptional((*File)->getSection(unsigned(S.n_sect)));
    if (!Home || S.n_value - Home->getAddress() <= Home->getSize())
      continue;
    StringRef Name = expectedToOptional(Ref.getName()).value_or("");
    if (Error E = checkDistance(Name, S.n_value - Home->getAddress(), Home->getSize()))
      return E;
    std::string Section = ((*File)->getSectionFinalSegmentName(Home->getRawDataRefImpl()) + "," +
                           expectedToOptional(Home->getName()).value_or(""))
                              .str();
    Parked.push_back({Name, int64_t(S.n_value), Section, bool(S.n_desc & MachO::N_WEAK_DEF),
                      !(S.n_type & MachO::N_EXT), bool(S.n_type & MachO::N_PEXT)});
    S.n_type = (S.n_type & ~MachO::N_TYPE) | MachO::N_ABS;
    S.n_sect = S.n_desc = S.n_value = 0;
    memcpy(reinterpret_cast<char *>(Ref.getRawDataRefImpl().p), &S, sizeof(S));
  }
  return Error::success();
}

Error outsideItsSection(StringRef Name) {
  return failure("symbol `" + Name + "` lies outside its section");
}
} // namespace

Error checkDistance(StringRef Name, int64_t Offset, uint64_t SectionSize) {
  // Code could not reach a symbol that is any farther, so the object is more likely damaged.
  constexpr int64_t Farthest = 1 << 30;
  if (Name.empty())
    return failure("a symbol with no name lies outside its section");
  if (Offset < 0 ? Offset < -Farthest : uint64_t(Offset) - SectionSize > Farthest)
    return failure("symbol `" + Name + "` lies outside its section, by more than 1 GiB");
  return Error::success();
}

Expected<std::vector<ParkedAlias>> parkAliases(WritableMemoryBuffer &Object) {
  std::vector<ParkedAlias> Parked;
  MemoryBufferRef Contents = Object.getMemBufferRef();
  if (Contents.getBuffer().starts_with("\177ELF")) {
    if (Error E = parkInElf(Contents.getBuffer(), Parked))
      return E;
  } else if (identify_magic(Contents.getBuffer()) == file_magic::macho_object) {
    if (Error E = parkInMachO(Contents, Parked))
      return E;
  }
  return Parked;
}

Error findParkedAliases(Graph &Unit, LinkGraph &G, ArrayRef<ParkedAlias> Parked) {
  if (Parked.empty())
    return Error::success();
  bool IsMachO = G.getTargetTriple().isOSBinFormatMachO();
  // Null where local symbols share a name, and so cannot be told apart.
  StringMap<Symbol *> Candidates;
  auto Consider = [&](Symbol *S) {
    if (!S->getOffset() && !S->getSize())
      if (auto [Entry, First] = Candidates.try_emplace(nameOf(*S), S); !First)
        Entry->second = nullptr;
  };
  if (IsMachO)
    for_each(G.absolute_symbols(), Consider);
  else
    for_each(G.defined_symbols(), Consider);

  for (const ParkedAlias &Alias : Parked) {
    Symbol *S = std::exchange(Candidates[Alias.Name], nullptr);
    if (!S)
      return outsideItsSection(Alias.Name);
    uint64_t Offset = Alias.Value;
    if (IsMachO) {
      Section *Home = G.findSectionByName(Alias.Section);
      if (!Home || Home->blocks().empty() || !isAllocated(*Home))
        return outsideItsSection(Alias.Name);
      SectionRange Range(*Home);
      bool IsBefore = Alias.Value < int64_t(Range.getStart().getValue());
      Block &Nearest = *(IsBefore ? Range.getFirstBlock() : Range.getLastBlock());
      Scope Reach = Alias.IsLocal ? Scope::Local : Alias.IsHidden ? Scope::Hidden : Scope::Default;
      G.makeDefined(*S, Nearest, 0, 0, Alias.IsWeak ? Linkage::Weak : Linkage::Strong, Reach,
                    false);
      Offset -= Nearest.getAddress().getValue();
    }
    Unit.Displaced.push_back({S, Offset});
  }
  return Error::success();
}

void displaceAliases(Graph &Unit, LinkGraph &G) {
  if (Unit.Displaced.empty())
    return;
  // The symbols that were pruned are gone.
  DenseSet<Symbol *> Surviving(G.defined_symbols().begin(), G.defined_symbols().end());
  for (auto [S, Offset] : Unit.Displaced)
    if (Surviving.erase(S)) {
      // dependencies.cpp says why an absolute symbol needs a name.
      if (!S->hasName())
        S->setName(symbolName(G, "a local alias"));
      G.makeAbsolute(*S, S->getAddress() + Offset);
    }
}

} // namespace orcjit
