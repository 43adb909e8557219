// Builds one graph from several objects, resolves the names among them, and lists the rest.
#include "graph.h"
#include "coff.h"
#include "session.h"

using namespace llvm;
using namespace llvm::jitlink;
using namespace orcjit;

namespace {
/// JITLink would prune an ELF object's own tables and debug info, but only after many passes over
/// them.
void removeUnlinked(Graph &Into, LinkGraph &G, Section &S) {
  Into.NameCount += S.symbols_size();
  for (Symbol *Sym : to_vector<8>(S.symbols()))
    G.removeDefinedSymbol(*Sym);
  for (Block *B : to_vector<2>(S.blocks()))
    G.removeBlock(*B);
}

/// Refuses a newly read graph that JITLink's passes would not survive. Objects from the cache or a
/// compile process get no other check.
Error checkGraph(Graph &Into, LinkGraph &G) {
  SmallVector<Section *, 8> Unlinked;
  for (Section &S : G.sections()) {
    // JITLink takes a section such as `$__GOT` for a table of its own making.
    if (S.getName().starts_with("$__"))
      return failure("the section name `" + S.getName() + "` is reserved");
    for (Block *B : S.blocks())
      Into.TotalSize = SaturatingAdd<uint64_t>(Into.TotalSize, B->getSize(), B->getAlignment());
    if (isLinked(S)) {
      if (Error E = checkEdges(G, S))
        return E;
    } else if (G.getTargetTriple().isOSBinFormatELF()) {
      Unlinked.push_back(&S);
    } else {
      // Debug info is pruned with its relocations. slabs.cpp fails the link if any of it survives.
      for (Symbol *Sym : S.symbols())
        Sym->setLive(false);
    }
  }
  for (Section *S : Unlinked)
    removeUnlinked(Into, G, *S);
  // The layout adds sizes up without checking for overflow.
  if (Into.TotalSize >> 60)
    return failure("its sections are larger than the address space");
  return Error::success();
}

bool isCommon(const Symbol &S) {
  // Mach-O's `__DATA,__common` holds ordinary definitions.
  StringRef Section = S.isDefined() ? S.getBlock().getSection().getName() : "";
  return Section.ends_with("common") && !Section.contains(',');
}

/// MSVC emits a vftable with or without type information before it, and the larger must win.
bool isLargerComdat(const Symbol &New, const Symbol &Old) {
  return New.isDefined() && Old.isDefined() &&
         New.getBlock().getSection().getName().ends_with(coff::LargestSuffix) &&
         New.getBlock().getSize() > Old.getBlock().getSize();
}

/// Records a global definition, and decides between it and an earlier one of the same name.
Error define(Graph &Into, StringRef Name, Definition New) {
  auto [Entry, First] = Into.Definitions.insert({Name, New});
  if (First)
    return Error::success();
  Definition &Old = Entry->second;
  if (!Old.Weak && !New.Weak)
    return failure("`" + Name + "` is defined twice");
  bool LargerCommon =
      isCommon(*New.Sym) && (!isCommon(*Old.Sym) || New.Sym->getSize() > Old.Sym->getSize());
  if (Old.Weak && (!New.Weak || LargerCommon || isLargerComdat(*New.Sym, *Old.Sym)))
    std::swap(Old, New);
  Into.Overridden.push_back({New.Sym, Name});
  return Error::success();
}

/// Reads an object, makes its global symbols local, and merges it into the graph.
Error add(Graph &Into, Session &S, StringRef Name, StringRef Object) {
  // LLVM needs the object aligned, and the workarounds change it, so it is copied.
  auto Copy = WritableMemoryBuffer::getNewUninitMemBuffer(Object.size(), Name, Align(16));
  if (!Copy)
    return failure("out of memory");
  llvm::copy(Object, Copy->getBufferStart());
  auto IfuncNames = hideIfuncs(Copy->getBuffer());
  auto Parked = parkAliases(*Copy);
  if (!Parked)
    return Parked.takeError();
  size_t EarlierFunctions = Into.Functions.size(), EarlierDisplaced = Into.Displaced.size();
  auto Parsed = S.Jit->getTargetTriple().isOSBinFormatCOFF()
                    ? coff::read(Copy->getMemBufferRef(), S, Into)
                    : createLinkGraphFromObject(Copy->getMemBufferRef() ORCJIT_AND_POOL(S.names()));
  if (!Parsed)
    return Parsed.takeError();
  Into.Objects.push_back(std::move(Copy));
  LinkGraph &G = **Parsed;
  if (Error E = findParkedAliases(Into, G, *Parked))
    return E;
  if (Error E = checkGraph(Into, G))
    return E;
  auto Ifuncs = addIfuncStubs(G, IfuncNames);

  std::vector<std::pair<StringRef, Definition>> Globals;
  auto Localize = [&](Symbol *Sym) {
    Into.NameCount += Sym->hasName();
    // Mach-O's assembler starts each section with a label `ltmpN`.
    if (Sym->isDefined() && Sym->isCallable() && Sym->hasName() &&
        isAllocated(Sym->getBlock().getSection()) && !nameOf(*Sym).starts_with("ltmp"))
      Into.Functions.push_back({Sym, nameOf(*Sym), Sym->getScope() == Scope::Local});
    if (Sym->getScope() == Scope::Local || !Sym->hasName())
      return;
    bool Weak = Sym->getLinkage() == Linkage::Weak || isCommon(*Sym);
    bool IsCode = Sym->isDefined() && (Sym->getBlock().getSection().getMemProt() &
                                       orc::MemProt::Exec) != orc::MemProt::None;
    uint32_t Index = Into.Objects.size() - 1;
    // A symbol in a section that is not loaded has no address to export.
    if (!Sym->isDefined() || isAllocated(Sym->getBlock().getSection()))
      Globals.push_back(
          {nameOf(*Sym), {Sym, Index, Weak, Sym->getScope() != Scope::Default, IsCode}});
    Sym->setLinkage(Linkage::Strong);
    Sym->setScope(Scope::Local);
  };
  for_each(G.defined_symbols(), Localize);
  for_each(G.absolute_symbols(), Localize);
  Into.NameCount += std::distance(G.external_symbols().begin(), G.external_symbols().end());

  if (Into.G) {
    auto Moved = merge(Into, G);
    for (auto &Global : Globals)
      Global.second.Sym = Moved[Global.second.Sym];
    for (NamedFunction &F : drop_begin(Into.Functions, EarlierFunctions))
      F.Sym = Moved[F.Sym];
    for (auto &Alias : drop_begin(Into.Displaced, EarlierDisplaced))
      Alias.first = Moved[Alias.first];
    for (Ifunc &I : Ifuncs)
      I = {Moved[I.Slot], Moved[I.Resolver]};
    Into.Merged.push_back(std::move(*Parsed));
  } else {
    Into.G = std::move(*Parsed);
  }
  append_range(Into.Ifuncs, Ifuncs);
  for (auto &[GlobalName, Global] : Globals)
    if (Error E = define(Into, GlobalName, Global))
      return E;
  return Error::success();
}

/// The definition of `Name` among the objects, or else an import of it.
Symbol *useOf(Graph &Unit, StringRef Name) {
  if (auto Found = Unit.Definitions.find(Name); Found != Unit.Definitions.end())
    return Found->second.Sym;
  if (Unit.Externals.empty())
    for (Symbol *S : Unit.G->external_symbols())
      Unit.Externals[nameOf(*S)] = S;
  Symbol *&Known = Unit.Externals[Name];
  if (!Known)
    Known = &Unit.G->addExternalSymbol(Name, 0, false);
  return Known;
}

/// An offset from COFF's image base cannot reach another module's data. Type descriptors and the
/// tables for `throw` are referred to in that way, and each image has its own, as each DLL does.
bool needsOwnCopy(const LinkGraph &G, const Edge &E, const Symbol &Winner) {
  return coff::is(G) && E.getKind() == coff::ImageRelative && Winner.isExternal() &&
         E.getTarget().isDefined() &&
         (E.getTarget().getBlock().getSection().getMemProt() & orc::MemProt::Exec) ==
             orc::MemProt::None;
}

/// Points each use of an import or of an overridden definition at the definition that won.
void resolveAmongObjects(Graph &Unit) {
  DenseMap<Symbol *, Symbol *> Winners;
  for (auto [Loser, Name] : Unit.Overridden)
    Winners[Loser] = useOf(Unit, Name);
  SmallVector<Symbol *> WithAlternate;
  for (Symbol *S : Unit.G->external_symbols())
    if (auto Found = Unit.Definitions.find(nameOf(*S)); Found != Unit.Definitions.end())
      Winners[S] = Found->second.Sym;
    else if (!Unit.Alternates.lookup(nameOf(*S)).empty())
      WithAlternate.push_back(S);
  for (Symbol *S : WithAlternate)
    Winners[S] = useOf(Unit, Unit.Alternates[nameOf(*S)]);
  if (Winners.empty())
    return;
  for (Block *B : Unit.G->blocks())
    for (Edge &E : B->edges())
      if (Symbol *Winner = Winners.lookup(&E.getTarget());
          Winner && !needsOwnCopy(*Unit.G, E, *Winner))
        if (E.getTarget().isExternal() || !isUnwindTable(B->getSection()))
          E.setTarget(*Winner);
}

/// Keeps each loaded block, apart from unwind tables and optional sections. Returns whether that
/// leaves only `.eh_frame` to be pruned.
bool keepBlocks(LinkGraph &G) {
  bool KeepsAll = true;
  for (Section &S : G.sections())
    for (Block *B : S.blocks())
      if (S.getName().ends_with("eh_frame")) {
        // Padding between two records would read as the table's end.
        B->setAlignment(4);
        B->setAlignmentOffset(0);
        KeepsAll &= S.getName() == ".eh_frame";
      } else if (isAllocated(S) && !isUnwindTable(S) && !isOptional(S)) {
        G.addAnonymousSymbol(*B, 0, 0, false, true);
      } else {
        KeepsAll = false;
      }
  return KeepsAll;
}

/// Whether a name is defined during the link, so that it is no import.
bool isSynthetic(LinkGraph &G, StringRef Name) {
  if (coff::is(G))
    return Name == coff::ImageBaseName;
  return Name == "_GLOBAL_OFFSET_TABLE_" || isBound(G, Name);
}
} // namespace

extern "C" Graph *orcjit_shim_graph_new() { return new Graph; }

extern "C" void orcjit_shim_graph_free(Graph *Unit, Session *S) {
  uint64_t Interned = Unit->NameCount + 1;
  delete Unit;
  // Sweeping the pool of names walks all of it, so that waits until many may be dead.
  if ((S->Unswept += Interned) > 1024) {
    S->Unswept = 0;
    S->names()->clearDeadEntries();
  }
}

extern "C" bool orcjit_shim_graph_add(Graph *Unit, Session *S, Bytes Name, Bytes Object,
                                      Sink Failure) {
  if (Error E = add(*Unit, *S, Name.str(), Object.str()))
    return Failure.fail(std::move(E));
  return true;
}

/// Lists the names that the objects use and do not define, each behind a byte that is 1 if the
/// use is weak. More objects may be added afterwards, and the list taken again.
extern "C" void orcjit_shim_graph_imports(Graph *Unit, Sink Out) {
  resolveAmongObjects(*Unit);
  Unit->Imports.clear();
  if (Unit->G->external_symbols().empty())
    return;
  // What only a COMDAT that lost refers to need not exist.
  DenseSet<Block *> Unused = findUnusedBlocks(*Unit);
  MapVector<Symbol *, bool> IsNeeded;
  for (Block *B : Unit->G->blocks())
    if (isLinked(B->getSection()))
      for (Edge &E : B->edges())
        if (E.getTarget().isExternal())
          IsNeeded[&E.getTarget()] |= !Unused.contains(B);
  for (auto [S, Needed] : IsNeeded)
    if (!isSynthetic(*Unit->G, nameOf(*S))) {
      Unit->Imports.push_back(S);
      Out.put((Twine(char(S->isWeaklyReferenced() || !Needed)) + nameOf(*S)).str());
    }
}

extern "C" void orcjit_shim_graph_weak_definitions(Graph *Unit, Sink Out) {
  for (auto &[Name, D] : Unit->Definitions)
    if (D.Weak && !D.Hidden)
      Out.put(Name);
}

/// Makes the named definitions lose to imports of the same names.
extern "C" void orcjit_shim_graph_undefine(Graph *Unit, const Bytes *Names, size_t Count) {
  DenseSet<StringRef> Undefined;
  for (Bytes Name : ArrayRef(Names, Count))
    Undefined.insert(Name.str());
  Unit->Definitions.remove_if([&](auto &Entry) {
    if (Undefined.contains(Entry.first))
      Unit->Overridden.push_back({Entry.second.Sym, Entry.first});
    return Undefined.contains(Entry.first);
  });
}

/// Gives the last list's names their addresses, and keeps all that the objects define.
extern "C" bool orcjit_shim_graph_bind(Graph *Unit, const uint64_t *Addresses, Sink Failure) {
  LinkGraph &G = *Unit->G;
  if (!coff::is(G))
    joinSections(G);
  if (Error E = coff::is(G) ? coff::prepare(*Unit) : defineBounds(*Unit))
    return Failure.fail(std::move(E));
  for (Symbol *S : Unit->Imports)
    G.makeAbsolute(*S, orc::ExecutorAddr(*Addresses++));
  keepLowCallsIndirect(G);

  for (auto &Entry : Unit->Definitions)
    Entry.second.Sym->setLive(true);
  // COFF's reader has marked its other blocks as live already.
  if (!coff::is(G) && keepBlocks(G) && G.getTargetTriple().isOSBinFormatELF())
    Unit->WholeFdes = keepFramesWhole(G);
  keepFunctionSymbols(*Unit);
  return true;
}
