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
  /// Which of the objects it is from.
  uint32_t Object;
  bool Weak, Hidden, IsCode;
};

/// An ifunc is a stub that jumps through `Slot`, which the caller fills by calling `Resolver`.
struct Indirect {
  Symbol *Slot, *Resolver;
};

struct Graph {
  /// Blocks and names point into these.
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> Objects;
  std::vector<std::unique_ptr<LinkGraph>> Merged;

  std::unique_ptr<LinkGraph> G;
  llvm::MapVector<llvm::StringRef, Definition> Definitions;
  std::vector<Indirect> Indirects;
  /// What `orcjit_shim_graph_imports` listed, in its order.
  std::vector<Symbol *> Imports;
  /// The external symbols of `G` by name, once a merge or an alternate name has needed them.
  llvm::StringMap<Symbol *> Externals;
  /// Pairs of a definition that lost to another of its name, and that name.
  std::vector<std::pair<Symbol *, llvm::StringRef>> Overridden;
  /// COFF: the name to use in place of one that none of the objects defines.
  llvm::StringMap<std::string> Alternates;
  /// COFF: `__ImageBase`, if it is used.
  Symbol *ImageBase = nullptr;
  uint64_t NextAddress = 0, NameCount = 0;
};

inline llvm::StringRef nameOf(const Symbol &S) { return S.hasName() ? textOf(S.getName()) : ""; }

/// A copy that lasts as long as the graph.
inline llvm::StringRef keep(LinkGraph &G, const llvm::Twine &Name) {
  auto Copy = G.allocateContent(Name);
  return {Copy.data(), Copy.size()};
}

inline bool isAllocated(const llvm::jitlink::Section &S) {
  return S.getMemLifetime() != llvm::orc::MemLifetime::NoAlloc;
}

inline llvm::jitlink::Section &sectionNamed(LinkGraph &G, llvm::StringRef Name,
                                            llvm::orc::MemProt Prot) {
  auto *S = G.findSectionByName(Name);
  return S ? *S : G.createSection(Name, Prot);
}

inline llvm::Error failure(const llvm::Twine &Message) {
  return llvm::make_error<llvm::StringError>(Message, llvm::inconvertibleErrorCode());
}

/// merge.cpp: a section with these properties, whose name gains primes if it is taken.
llvm::jitlink::Section &sectionLike(LinkGraph &G, llvm::StringRef Name, llvm::orc::MemProt Prot,
                                    llvm::orc::MemLifetime Lifetime);
/// merge.cpp: a section's blocks, in the order in which they will be laid out.
std::vector<llvm::jitlink::Block *> blocksInOrder(llvm::jitlink::Section &S);

/// merge.cpp: copies `From` into `Into`, and returns where each symbol went.
llvm::DenseMap<Symbol *, Symbol *> merge(Graph &Into, LinkGraph &From);

/// ifunc.cpp: retypes an ELF object's ifuncs as plain functions, and returns their names.
std::vector<llvm::StringRef> hideIfuncs(llvm::MutableArrayRef<char> Object);
/// ifunc.cpp: turns the named functions of `G` into stubs.
std::vector<Indirect> addIfuncStubs(LinkGraph &G, llvm::ArrayRef<llvm::StringRef> Names);

/// dependencies.cpp: the last pass before the fixups. The targets of edges lose their blocks.
llvm::Error hideDependencies(LinkGraph &G);

/// low_calls.cpp: run once the imports have their addresses.
void keepLowCallsIndirect(LinkGraph &G);

} // namespace orcjit
