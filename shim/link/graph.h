// Objects that are linked as one: a single JITLink graph, with its own names.
#pragma once

#include "../bytes.h"
#include "../versions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ExecutionEngine/JITLink/JITLink.h"
#include "llvm/Support/MemoryBuffer.h"

namespace orcjit {

using llvm::jitlink::LinkGraph;
using llvm::jitlink::Symbol;

struct Session;

/// A symbol that was global in its object. In the graph all are local, so ORC never shares them.
struct Definition {
  Symbol *Sym;
  /// The index of the object that defines the symbol.
  uint32_t Object;
  bool Weak, Hidden, IsCode;
};

/// An ifunc is a stub that jumps through `Slot`, which the caller fills by calling `Resolver`.
struct Ifunc {
  Symbol *Slot, *Resolver;
};

/// A function's symbol, with the name that it had in its object. Merging changes a symbol's own.
struct NamedFunction {
  Symbol *Sym;
  llvm::StringRef Name;
  bool IsLocal;
};

/// A symbol that lay outside its section before its object was read.
struct ParkedAlias {
  llvm::StringRef Name;
  /// Its offset in its section, or in Mach-O its address.
  int64_t Value;
  /// Mach-O: what the reader does not keep for an absolute symbol.
  std::string Section;
  bool IsWeak, IsLocal, IsHidden;
};

/// The objects of one link, from the reading of the first until JITLink takes `G`.
struct Graph {
  /// Blocks and names point into these buffers, and into the graphs that were merged into `G`.
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> Objects;
  std::vector<std::unique_ptr<LinkGraph>> Merged;

  std::unique_ptr<LinkGraph> G;
  llvm::MapVector<llvm::StringRef, Definition> Definitions;
  std::vector<Ifunc> Ifuncs;
  std::vector<NamedFunction> Functions;
  /// Symbols that lie outside their blocks, each with the offset to add once it has an address.
  std::vector<std::pair<Symbol *, uint64_t>> Displaced;
  /// What `orcjit_shim_graph_imports` listed, in its order.
  std::vector<Symbol *> Imports;
  /// The external symbols of `G` by name, once a merge or an alternate name has needed them.
  llvm::StringMap<Symbol *> Externals;
  /// Each definition that lost to another of the same name, with that name.
  std::vector<std::pair<Symbol *, llvm::StringRef>> Overridden;
  /// COFF: the name to use in place of one that none of the objects defines.
  llvm::StringMap<std::string> Alternates;
  /// COFF: `__ImageBase`, if it is used.
  Symbol *ImageBase = nullptr;
  /// Where the next merged object's blocks start, or 0 before the first merge.
  uint64_t NextAddress = 0;
  /// How many names the objects put into the session's pool.
  uint64_t NameCount = 0;
  /// The size of all the objects' blocks.
  uint64_t TotalSize = 0;
  /// ELF: the number of FDEs, if no block will be pruned and `.eh_frame` is linked as plain data.
  std::optional<uint64_t> WholeFdes;
};

inline llvm::StringRef nameOf(const Symbol &S) { return S.hasName() ? textOf(S.getName()) : ""; }

/// Copies a name into memory that lasts as long as the graph.
inline llvm::StringRef keep(LinkGraph &G, const llvm::Twine &Name) {
  auto Copy = G.allocateContent(Name);
  return {Copy.data(), Copy.size()};
}

inline bool isAllocated(const llvm::jitlink::Section &S) {
  return S.getMemLifetime() != llvm::orc::MemLifetime::NoAlloc;
}

/// A section with this prefix is only loaded if something that is loaded refers to it. Mirrored in
/// src/link/elf/sections.rs.
constexpr llvm::StringLiteral OptionalPrefix = "$optional";

inline bool isOptional(const llvm::jitlink::Section &S) {
  return S.getName().starts_with(OptionalPrefix);
}

/// An unwind table describes the function that it was compiled with, even when another definition
/// wins that function's name. Its records live as long as their functions do.
inline bool isUnwindTable(const llvm::jitlink::Section &S) {
  llvm::StringRef Name = S.getName();
  return (Name.ends_with("eh_frame") && Name != ".rela.eh_frame") ||
         Name.ends_with("__compact_unwind") || Name.starts_with(".pdata");
}

/// False for debug info and the object's own tables. Mach-O's compact unwind records are marked as
/// debug info, but macho.cpp loads them.
inline bool isLinked(const llvm::jitlink::Section &S) { return isAllocated(S) || isUnwindTable(S); }

inline llvm::Error failure(const llvm::Twine &Message) {
  return llvm::make_error<llvm::StringError>(Message, llvm::inconvertibleErrorCode());
}

/// merge.cpp: finds or creates a section with these properties. If one with other properties has
/// the name, primes (') are appended to it, until `joinSections`.
llvm::jitlink::Section &
sectionLike(LinkGraph &G, llvm::StringRef Name, llvm::orc::MemProt Prot,
            llvm::orc::MemLifetime Lifetime = llvm::orc::MemLifetime::Standard);
/// merge.cpp: a section's blocks, in the order in which they will be laid out.
std::vector<llvm::jitlink::Block *> blocksInOrder(llvm::jitlink::Section &S);

/// merge.cpp: adds to a section a block like `B`, with no edges or symbols.
llvm::jitlink::Block &copyBlock(LinkGraph &G, const llvm::jitlink::Block &B,
                                llvm::jitlink::Section &To);

/// merge.cpp: copies the linked sections of `From` into `Into`, and returns where each symbol went.
llvm::DenseMap<Symbol *, Symbol *> merge(Graph &Into, LinkGraph &From);

/// sections.cpp: makes one section of those whose names differ only by primes, with the permissions
/// of them all.
void joinSections(LinkGraph &G);
/// sections.cpp: keeps a section's zero fill among its content. JITLink would lay it out apart.
llvm::Error keepTogether(LinkGraph &G, llvm::jitlink::Section &S);
/// sections.cpp: whether the link defines a name as the start or the end of a part of the module.
bool isBound(LinkGraph &G, llvm::StringRef Name);
/// sections.cpp: defines those names. The sections must have been joined.
llvm::Error defineBounds(Graph &Unit);

/// frames.cpp: keeps and ends an ELF graph's `.eh_frame`, and gives the number of its FDEs. Does
/// nothing if JITLink's own passes are needed for it.
std::optional<uint64_t> keepFramesWhole(LinkGraph &G);
/// frames.cpp: the number of FDEs, once JITLink has made a block of each record.
uint64_t countSplitFdes(LinkGraph &G);

/// groups.cpp: the blocks of COMDATs that lost, and that nothing else refers to.
llvm::DenseSet<llvm::jitlink::Block *> findUnusedBlocks(Graph &Unit);

/// aliases.cpp: fails unless a symbol that lies outside its section may do so.
llvm::Error checkDistance(llvm::StringRef Name, int64_t Offset, uint64_t SectionSize);
/// aliases.cpp: changes the symbols of an ELF or Mach-O object so that none leaves its section.
llvm::Expected<std::vector<ParkedAlias>> parkAliases(llvm::WritableMemoryBuffer &Object);
/// aliases.cpp: adds those symbols of the object's graph to `Unit.Displaced`.
llvm::Error findParkedAliases(Graph &Unit, LinkGraph &G, llvm::ArrayRef<ParkedAlias> Parked);
/// aliases.cpp: moves them to their addresses. The graph must have been allocated.
void displaceAliases(Graph &Unit, LinkGraph &G);

/// edges.cpp: fails if JITLink could not apply each of a section's relocations within its block.
llvm::Error checkEdges(LinkGraph &G, llvm::jitlink::Section &S);

/// ifunc.cpp: retypes an ELF object's ifuncs as plain functions, and returns their names.
std::vector<llvm::StringRef> hideIfuncs(llvm::MutableArrayRef<char> Object);
/// ifunc.cpp: turns the named functions of `G` into stubs, and keeps their code as the resolvers.
std::vector<Ifunc> addIfuncStubs(LinkGraph &G, llvm::ArrayRef<llvm::StringRef> Names);

/// dependencies.cpp: the last pass before the fixups. The targets of edges lose their blocks.
llvm::Error hideDependencies(LinkGraph &G);

/// symbols.cpp: keeps each function's symbol for as long as its block is kept.
void keepFunctionSymbols(Graph &Unit);

/// low_calls.cpp: keeps JITLink from relaxing calls. The imports must have their addresses.
void keepLowCallsIndirect(LinkGraph &G);

} // namespace orcjit
