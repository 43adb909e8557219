// Symptom: JITLink's own COFF reader refuses `extern_weak` symbols, misaligns common ones, and
// gives no way to drop a COMDAT that lost, so its constructor runs once for each object. COFF has
// no visibility either, except in a linker directive that it ignores.
// This reader can go when every supported LLVM reads all of these.
#include "../link/coff.h"
#include "../link/session.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Object/COFF.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

using namespace llvm;
using namespace llvm::COFF;
using namespace llvm::jitlink;
using namespace orcjit;
using object::COFFSymbolRef;

namespace {
const char *edgeKindName(Edge::Kind Kind) {
  return Kind == coff::ImageRelative ? "IMAGE_REL_AMD64_ADDR32NB" : x86_64::getEdgeKindName(Kind);
}

/// Whether a compiler invented the name so that copies of a constant merge.
bool isPooled(StringRef Name) {
  for (StringRef Prefix : {"__real@", "__xmm@", "__ymm@", "__zmm@", "??_C@", ".refptr."})
    if (Name.starts_with(Prefix))
      return true;
  return false;
}

/// Whether a section is a table for the linker that compilers do not mark as such. Most are Control
/// Flow Guard's.
bool isLinkerTable(StringRef Section) {
  return is_contained({".voltbl", ".gehcont", ".gfids", ".giats", ".gljmp"},
                      Section.split('$').first);
}

class CoffReader {
  struct InputSection {
    const object::coff_section *Header = nullptr;
    /// The section's block, or null if the section is not loaded.
    Block *Content = nullptr;
    /// The IMAGE_COMDAT_SELECT_* value, or 0 if the section is no COMDAT.
    uint8_t Selection = 0;
    /// The section with which an associative one is kept or dropped.
    uint32_t Leader = 0;
    bool HasGlobal = false;
  };

  const object::COFFObjectFile &File;
  LinkGraph &G;
  Graph &Unit;
  /// The sections by their number, which counts from 1.
  std::vector<InputSection> Sections;
  /// The symbol table without its auxiliary records, each symbol with its index.
  std::vector<std::pair<uint32_t, COFFSymbolRef>> Records;
  std::vector<Symbol *> Symbols;
  StringMap<Symbol *> Globals;
  StringSet<> Hidden;
  DenseMap<Symbol *, int64_t> Displacements;

  InputSection *sectionAt(int64_t Number) {
    return Number > 0 && uint64_t(Number) < Sections.size() ? &Sections[Number] : nullptr;
  }

  /// Whether a section is a COMDAT that another object's copy may replace.
  bool isReplaceable(const InputSection *P) {
    // Compilers chain associative sections one or two deep, but a damaged object can have a cycle.
    for (int Steps = 16; P && P->Leader && Steps; --Steps)
      P = sectionAt(P->Leader);
    return P && P->Selection && P->Selection != IMAGE_COMDAT_SELECT_NODUPLICATES;
  }

  Scope scopeOf(StringRef Name) {
    // LLVM gives this prefix to the fallback of a weak symbol, which is private to its object.
    if (Name.starts_with(".weak."))
      return Scope::Local;
    return Hidden.contains(Name) || isPooled(Name) ? Scope::Hidden : Scope::Default;
  }

  Symbol &global(StringRef Name, bool WeakUse = false) {
    Symbol *&Known = Globals[Name];
    if (!Known && Name.starts_with("__imp_"))
      Known = &coff::slotFor(G, global(Name.drop_front(6), WeakUse));
    // Code reads the /GS cookie directly, so it must be near, also to compiler-rt's builtins, which
    // get no companions. The slot's target has the cookie for its address.
    else if (!Known && Name == "__security_cookie")
      Known = &coff::slotFor(G, global("__orcjit_security_cookie"));
    else if (!Known)
      Known = &G.addExternalSymbol(Name, 0, WeakUse);
    return *Known;
  }

  Error readRecords() {
    for (uint32_t Index = 0; Index < File.getNumberOfSymbols(); ++Index) {
      auto Record = File.getSymbol(Index);
      if (!Record)
        return Record.takeError();
      Records.push_back({Index, *Record});
      Index += Record->getNumberOfAuxSymbols();
      if (Index >= File.getNumberOfSymbols())
        return failure("its symbol table is truncated");
      InputSection *P = sectionAt(Record->getSectionNumber());
      if (!P)
        continue;
      P->HasGlobal |= Record->isExternal();
      if (auto *Comdat = Record->getSectionDefinition(); Comdat && !P->Selection) {
        P->Selection = Comdat->Selection;
        if (P->Selection == IMAGE_COMDAT_SELECT_ASSOCIATIVE)
          P->Leader = Comdat->getNumber(Record->isBigObj());
      }
    }
    return Error::success();
  }

  void readDirectives(StringRef Text) {
    BumpPtrAllocator Memory;
    StringSaver Saver(Memory);
    SmallVector<StringRef> Words;
    cl::TokenizeWindowsCommandLineNoCopy(Text, Saver, Words);
    for (StringRef Word : Words) {
      auto [Option, Value] = Word.substr(1).split(':');
      if (Option.equals_insensitive("exclude-symbols"))
        Hidden.insert(Value);
      else if (auto [From, To] = Value.split('='); Option.equals_insensitive("alternatename"))
        Unit.Alternates.try_emplace(From, To.str());
    }
  }

  Error readSection(uint32_t Number) {
    InputSection &P = Sections[Number];
    StringRef Name;
    ArrayRef<uint8_t> Data;
    if (Error E = File.getSection(Number).moveInto(P.Header))
      return E;
    if (Error E = File.getSectionName(P.Header).moveInto(Name))
      return E;
    if (Error E = File.getSectionContents(P.Header, Data))
      return E;
    uint32_t Flags = P.Header->Characteristics;
    if (Name == ".drectve")
      readDirectives(toStringRef(Data));
    if (Flags & (IMAGE_SCN_LNK_REMOVE | IMAGE_SCN_LNK_INFO | IMAGE_SCN_MEM_DISCARDABLE) ||
        isLinkerTable(Name))
      return Error::success();

    orc::MemProt Prot = orc::MemProt::Read;
    if (Flags & IMAGE_SCN_MEM_EXECUTE)
      Prot |= orc::MemProt::Exec;
    // The linker puts these tables among the constants, whatever each object says.
    if (Flags & IMAGE_SCN_MEM_WRITE && !Name.starts_with(".CRT$"))
      Prot |= orc::MemProt::Write;
    std::string Key = Name.str();
    if (P.Selection == IMAGE_COMDAT_SELECT_LARGEST)
      Key += coff::LargestSuffix;
    Section &S = sectionLike(G, Key, Prot, orc::MemLifetime::Standard);
    // Blocks are laid out in the order of their addresses.
    orc::ExecutorAddr Address(uint64_t(Number) << 32);
    uint64_t Alignment = P.Header->getAlignment();
    if (Flags & IMAGE_SCN_CNT_UNINITIALIZED_DATA)
      P.Content = &G.createZeroFillBlock(S, P.Header->SizeOfRawData, Address, Alignment, 0);
    else
      P.Content = &G.createContentBlock(
          S, {reinterpret_cast<const char *>(Data.data()), Data.size()}, Address, Alignment, 0);
    return Error::success();
  }

  /// A COMDAT lives if its name wins, and its constructors and unwind tables live with it.
  void markLive() {
    for (InputSection &P : Sections) {
      if (!P.Content)
        continue;
      bool Always = !P.Leader && !(P.HasGlobal && isReplaceable(&P));
      Symbol &Start = G.addAnonymousSymbol(*P.Content, 0, 0, false, Always);
      if (InputSection *Leader = sectionAt(P.Leader); Leader && Leader->Content)
        Leader->Content->addEdge(Edge::KeepAlive, 0, Start, 0);
    }
  }

  void displace(Symbol &S, int64_t Displacement) {
    if (Displacement) {
      Displacements[&S] = Displacement;
      Unit.Displaced.push_back({&S, Displacement});
    }
  }

  /// Returns null if the record defines nothing that is loaded.
  Expected<Symbol *> define(COFFSymbolRef Record, StringRef Name) {
    uint64_t Value = Record.getValue();
    Scope Reach = Record.isExternal() ? scopeOf(Name) : Scope::Local;
    if (Record.isAbsolute())
      return &G.addAbsoluteSymbol(Name, orc::ExecutorAddr(Value), 0, Linkage::Strong, Reach, false);
    if (Record.isCommon()) {
      Section &S = sectionLike(G, "__common", orc::MemProt::Read | orc::MemProt::Write);
      uint64_t Alignment = std::min<uint64_t>(32, PowerOf2Ceil(Value));
      Block &B = G.createZeroFillBlock(S, Value, orc::ExecutorAddr(), Alignment, 0);
      return &G.addDefinedSymbol(B, 0, Name, Value, Linkage::Strong, Reach, false, false);
    }
    InputSection *P = sectionAt(Record.getSectionNumber());
    if (!P || !P->Content)
      return nullptr;
    // An alias may lie outside its section. See aliases.cpp.
    int64_t Displacement = 0;
    if (Value > P->Content->getSize()) {
      Displacement = int32_t(std::exchange(Value, 0));
      if (Error E = checkDistance(Name, Displacement, P->Content->getSize()))
        return E;
    }
    Linkage Binding = isReplaceable(P) ? Linkage::Weak : Linkage::Strong;
    Symbol &New =
        Reach == Scope::Local || Name.empty()
            ? G.addAnonymousSymbol(*P->Content, Value, 0, false, false)
            : G.addDefinedSymbol(*P->Content, Value, Name, 0, Binding, Reach, false, false);
    displace(New, Displacement);
    // A weak function's code is under a name such as `.weak.f.default`, which `defineWeak`
    // replaces.
    if (Record.getComplexType() == COFF::IMAGE_SYM_DTYPE_FUNCTION && !Name.starts_with(".weak."))
      Unit.Functions.push_back({&New, Name, Reach == Scope::Local});
    return &New;
  }

  /// COFF has one notion for a weak definition, a weak use and an alias: a name with a fallback.
  Expected<Symbol *> defineWeak(COFFSymbolRef Record, StringRef Name) {
    if (!Record.getNumberOfAuxSymbols())
      return failure("`" + Name + "` is weak, and has no fallback");
    uint32_t Index = Record.getAux<object::coff_aux_weak_external>()->TagIndex;
    auto Tag = File.getSymbol(Index);
    if (!Tag)
      return Tag.takeError();
    Symbol *Fallback = Symbols[Index];
    if (Fallback && Fallback->isDefined()) {
      Symbol &New = G.addDefinedSymbol(
          Fallback->getBlock(), Fallback->getOffset(), Name, 0, Linkage::Weak, scopeOf(Name),
          Tag->getComplexType() == COFF::IMAGE_SYM_DTYPE_FUNCTION, false);
      displace(New, Displacements.lookup(Fallback));
      return &New;
    }
    if (!Tag->isAbsolute()) {
      auto Other = File.getSymbolName(*Tag);
      if (!Other)
        return Other.takeError();
      Unit.Alternates.try_emplace(Name, Other->str());
    }
    return &global(Name, Tag->isAbsolute());
  }

  Error readSymbols() {
    Symbols.resize(File.getNumberOfSymbols());
    // Weak symbols refer to definitions, and `__imp_` names to either.
    enum { Definitions, Weak, Uses };
    for (int Round : {Definitions, Weak, Uses})
      for (auto [Index, Record] : Records) {
        if (Round != (Record.isUndefined() ? Uses : Record.isWeakExternal() ? Weak : Definitions))
          continue;
        StringRef Name;
        if (Error E = File.getSymbolName(Record).moveInto(Name))
          return E;
        if ((Round != Definitions || Record.isAbsolute() || Record.isCommon()) &&
            (Name.empty() || Name == "__imp_"))
          return failure("it uses a symbol that has no name");
        // `global` recurses for each prefix, and no compiler writes more than one.
        if (Name.starts_with("__imp___imp_"))
          return failure("it imports the slot of an import");
        Expected<Symbol *> Made = Round == Uses   ? &global(Name)
                                  : Round == Weak ? defineWeak(Record, Name)
                                                  : define(Record, Name);
        if (!Made)
          return Made.takeError();
        Symbols[Index] = *Made;
        if (*Made && (Record.isExternal() || Round == Weak))
          Globals[Name] = *Made;
      }
    return Error::success();
  }

  Error relocate(Block &B, uint32_t Offset, const object::coff_relocation &R) {
    if (R.Type == IMAGE_REL_AMD64_ABSOLUTE)
      return Error::success();
    Symbol *Target = R.SymbolTableIndex < Symbols.size() ? Symbols[R.SymbolTableIndex] : nullptr;
    bool Wide = R.Type == IMAGE_REL_AMD64_ADDR64;
    if (!Target || B.isZeroFill() || uint64_t(Offset) + (Wide ? 8 : 4) > B.getSize())
      return failure("section `" + B.getSection().getName() + "` has a malformed relocation");
    const char *Field = B.getContent().data() + Offset;
    int64_t Addend = Wide ? int64_t(support::endian::read64le(Field))
                          : int32_t(support::endian::read32le(Field));
    if (Wide)
      B.addEdge(x86_64::Pointer64, Offset, *Target, Addend);
    else if (R.Type == IMAGE_REL_AMD64_ADDR32)
      B.addEdge(x86_64::Pointer32, Offset, *Target, Addend);
    // The one native thread-local that objects may use is bound to its offset in the host's block.
    else if (R.Type == IMAGE_REL_AMD64_SECREL && Target->isExternal() &&
             nameOf(*Target) == "_Init_thread_epoch")
      B.addEdge(x86_64::Pointer32, Offset, *Target, Addend);
    else if (R.Type == IMAGE_REL_AMD64_ADDR32NB)
      B.addEdge(coff::ImageRelative, Offset, *Target, Addend);
    else if (R.Type <= IMAGE_REL_AMD64_REL32_5)
      B.addEdge(x86_64::PCRel32, Offset, *Target, Addend - (R.Type - IMAGE_REL_AMD64_REL32));
    else
      return failure("section `" + B.getSection().getName() + "` has the unsupported relocation " +
                     File.getRelocationTypeName(R.Type));
    return Error::success();
  }

public:
  CoffReader(const object::COFFObjectFile &File, LinkGraph &G, Graph &Unit)
      : File(File), G(G), Unit(Unit), Sections(uint64_t(File.getNumberOfSections()) + 1) {}

  Error run() {
    if (Error E = readRecords())
      return E;
    for (uint32_t Number = 1; Number < Sections.size(); ++Number)
      if (Error E = readSection(Number))
        return E;
    markLive();
    if (Error E = readSymbols())
      return E;
    for (InputSection &P : Sections) {
      if (!P.Content)
        continue;
      auto Relocations = File.getRelocations(P.Header);
      if (!Relocations.empty() && !Relocations.data())
        return failure("its relocations are truncated");
      for (const object::coff_relocation &R : Relocations)
        if (Error E = relocate(*P.Content, R.VirtualAddress - P.Header->VirtualAddress, R))
          return E;
    }
    return Error::success();
  }
};
} // namespace

Expected<std::unique_ptr<LinkGraph>> coff::read(MemoryBufferRef Object, Session &S, Graph &Unit) {
  auto File = object::COFFObjectFile::create(Object);
  if (!File)
    return File.takeError();
  if ((*File)->getMachine() != IMAGE_FILE_MACHINE_AMD64)
    return failure("it is not a COFF object for x86-64");
  auto G = newGraph<LinkGraph>(Object.getBufferIdentifier().str(), S.names(),
                               Triple("x86_64-pc-windows-msvc"), edgeKindName);
  if (Error E = CoffReader(**File, *G, Unit).run())
    return E;
  return G;
}
