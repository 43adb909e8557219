// Makes one run of memory of the sections that have one name, and defines the symbols that bound
// it.
#include "graph.h"
#include "linker_names.h"

#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
/// Zeroes among content take memory during the link, and zeroes by themselves do not.
constexpr uint64_t MostZeroesAmongContent = 256 << 20;

bool permits(const Section &S, orc::MemProt Bit) {
  return (S.getMemProt() & Bit) != orc::MemProt::None;
}

/// The loaded sections that `sectionLike` has made for a name.
SmallVector<Section *, 2> variantsOf(LinkGraph &G, StringRef Stem) {
  SmallVector<Section *, 2> Variants;
  for (std::string Name = Stem.str(); Section *S = G.findSectionByName(Name); Name += '\'')
    if (isAllocated(*S))
      Variants.push_back(S);
  return Variants;
}

/// The section that a symbol such as `__start_name` is a bound of. Empty for any other symbol.
std::string sectionBoundedBy(StringRef Name) {
  if (Name.consume_front("__start_") || Name.consume_front("__stop_"))
    return Name.str();
  if (!Name.consume_front("section$start$") && !Name.consume_front("section$end$"))
    return "";
  auto [Segment, Rest] = Name.split('$');
  return (Segment + "," + Rest).str();
}

/// Joins a table such as `.init_array` with its parts that have a priority, in the order in which
/// they run. The result has a block, even if it is empty.
Section &joinFunctionTable(LinkGraph &G, StringRef Table, uint64_t &NextAddress) {
  std::vector<std::pair<uint64_t, Section *>> Parts;
  for (Section &S : G.sections()) {
    StringRef Name = S.getName().rtrim('\'');
    uint64_t Priority = UINT64_MAX;
    if (isAllocated(S) && Name.consume_front(".") && Name.consume_front(Table) &&
        (Name.empty() || (Name.consume_front(".") && !Name.getAsInteger(10, Priority))))
      Parts.push_back({Priority, &S});
  }
  stable_sort(Parts, less_first());
  for (auto &Part : Parts)
    for (Block *B : blocksInOrder(*Part.second)) {
      B->setAddress(orc::ExecutorAddr(NextAddress));
      NextAddress += B->getSize() + 1;
    }
  Section &Joined = sectionLike(G, ("." + Table).str(), orc::MemProt::Read | orc::MemProt::Write);
  for (auto &Part : Parts)
    G.mergeSections(Joined, *Part.second, true);
  if (Joined.blocks().empty())
    G.createZeroFillBlock(Joined, 0, orc::ExecutorAddr(), 8, 0);
  return Joined;
}

void defineBound(LinkGraph &G, Symbol &Bound, Section &S, bool IsStart) {
  std::vector<Block *> Blocks = blocksInOrder(S);
  // A linker aligns a section for all of its parts, and the padding between them follows from that.
  for (Block *B : Blocks)
    Blocks.front()->setAlignment(std::max(Blocks.front()->getAlignment(), B->getAlignment()));
  Block &B = *(IsStart ? Blocks.front() : Blocks.back());
  G.makeDefined(Bound, B, IsStart ? 0 : B.getSize(), 0, Linkage::Strong, Scope::Local, false);
}

/// A module is no file, so its header lists no segments. The profiler's runtime looks among those
/// for a build ID.
void defineElfHeader(LinkGraph &G, Symbol &Start) {
  ELF::Elf64_Ehdr Header{};
  memcpy(Header.e_ident, ELF::ElfMagic, 4);
  Header.e_ident[ELF::EI_CLASS] = ELF::ELFCLASS64;
  Header.e_ident[ELF::EI_DATA] = ELF::ELFDATA2LSB;
  Header.e_ident[ELF::EI_VERSION] = Header.e_version = ELF::EV_CURRENT;
  Header.e_type = ELF::ET_DYN;
  Header.e_machine = G.getTargetTriple().isAArch64() ? ELF::EM_AARCH64 : ELF::EM_X86_64;
  Header.e_ehsize = sizeof(Header);
  Header.e_phentsize = sizeof(ELF::Elf64_Phdr);
  Header.e_shentsize = sizeof(ELF::Elf64_Shdr);
  auto Content = G.allocateContent(ArrayRef(reinterpret_cast<char *>(&Header), sizeof(Header)));
  Block &B = G.createContentBlock(sectionLike(G, "$header", orc::MemProt::Read), Content,
                                  orc::ExecutorAddr(), 8, 0);
  G.makeDefined(Start, B, 0, B.getSize(), Linkage::Strong, Scope::Local, false);
}
} // namespace

void joinSections(LinkGraph &G) {
  for (Section &Primed : G.sections()) {
    if (!Primed.getName().ends_with("'"))
      continue;
    auto Variants = variantsOf(G, Primed.getName().rtrim('\''));
    // No page is writable and executable, so code stays apart from writable data.
    if (any_of(Variants, [](Section *S) { return permits(*S, orc::MemProt::Write); }))
      erase_if(Variants, [](Section *S) { return permits(*S, orc::MemProt::Exec); });
    for (size_t Index = 1; Index < Variants.size(); ++Index) {
      Variants[0]->setMemProt(Variants[0]->getMemProt() | Variants[Index]->getMemProt());
      G.mergeSections(*Variants[0], *Variants[Index], true);
    }
  }
}

Error keepTogether(LinkGraph &G, Section &S) {
  if (all_of(S.blocks(), [](Block *B) { return B->isZeroFill(); }))
    return Error::success();
  uint64_t Total = 0;
  for (Block *B : S.blocks()) {
    if (!B->isZeroFill())
      continue;
    if ((Total += B->getSize()) > MostZeroesAmongContent)
      return failure("section `" + S.getName() + "` mixes content with over 256 MiB of zero fill");
    // Even an empty block needs a pointer, or it counts as zero fill.
    MutableArrayRef<char> Zeroes = G.allocateBuffer(B->getSize() + 1).drop_back();
    std::fill(Zeroes.begin(), Zeroes.end(), 0);
    B->setMutableContent(Zeroes);
  }
  return Error::success();
}

bool isBound(LinkGraph &G, StringRef Name) {
  if (Name.starts_with("section$start$") || Name.starts_with("section$end$"))
    return true;
  if (G.getTargetTriple().isOSBinFormatELF() && isDefinedByEachLink(Name))
    return true;
  std::string Stem = sectionBoundedBy(Name);
  return !Stem.empty() && !variantsOf(G, Stem).empty();
}

Error defineBounds(Graph &Unit) {
  LinkGraph &G = *Unit.G;
  bool IsElf = G.getTargetTriple().isOSBinFormatELF();
  SmallVector<Symbol *> Bounds;
  for (Symbol *S : G.external_symbols())
    if (isBound(G, nameOf(*S)) && !Unit.Definitions.count(nameOf(*S)))
      Bounds.push_back(S);
  uint64_t NextAddress = uint64_t(1) << 62;
  for (Symbol *Bound : Bounds) {
    StringRef Name = nameOf(*Bound), Table = functionTableOf(Name);
    if (Name == ElfHeaderName) {
      defineElfHeader(G, *Bound);
      continue;
    }
    SmallVector<Section *, 2> Variants;
    if (Table.empty())
      Variants = variantsOf(G, sectionBoundedBy(Name));
    else
      Variants.push_back(&joinFunctionTable(G, Table, NextAddress));
    erase_if(Variants, [](Section *S) { return S->blocks().empty(); });
    if (Variants.empty())
      continue;
    if (Variants.size() > 1)
      return failure("`" + Name + "` cannot be defined: section `" + sectionBoundedBy(Name) +
                     "` holds both code and writable data, and no page may be both\n"
                     "help: make the data constant, or give it a section of its own");
    if (Error E = keepTogether(G, *Variants[0]))
      return E;
    // JITLink defines Mach-O's.
    if (IsElf)
      defineBound(G, *Bound, *Variants[0],
                  Table.empty() ? Name.starts_with("__start_") : Name.ends_with("_start"));
  }
  return Error::success();
}

} // namespace orcjit
