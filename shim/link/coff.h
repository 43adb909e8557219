// COFF for x86-64, at any distance and with no ORC runtime.
#pragma once

#include "graph.h"

#include "llvm/ExecutionEngine/JITLink/x86_64.h"

namespace orcjit::coff {

/// IMAGE_REL_AMD64_ADDR32NB, an offset from the image base. Its number is clear of JITLink's own
/// COFF edge kinds.
constexpr llvm::jitlink::Edge::Kind ImageRelative =
    llvm::jitlink::x86_64::FirstPlatformRelocation + 32;

constexpr llvm::StringLiteral ImageBaseName = "__ImageBase";

/// All modules of a slab have one image base, this far below it: exception tables read an offset
/// of 0 as "none". Mirrored in src/sys/windows/memory.rs.
constexpr uint64_t ImageBaseLead = 64 << 10;

/// The reader appends this to the section of a COMDAT whose largest copy must win.
constexpr llvm::StringLiteral LargestSuffix = ".largest";

inline bool is(const LinkGraph &G) { return G.getTargetTriple().isOSBinFormatCOFF(); }

/// Creates a pointer to `Target` inside the graph, through which code can reach any address.
inline Symbol &slotFor(LinkGraph &G, Symbol &Target, int64_t Addend = 0) {
  return llvm::jitlink::x86_64::createAnonymousPointer(
      G, sectionLike(G, "$slots", llvm::orc::MemProt::Read), &Target, Addend);
}

/// coff_reader.cpp: reads a graph in which all that a linker must keep is live. The object's
/// alternate names are added to `Unit`.
llvm::Expected<std::unique_ptr<LinkGraph>> read(llvm::MemoryBufferRef Object, Session &S,
                                                Graph &Unit);

/// coff.cpp: adds thunks and joins grouped sections. The imports must still be external.
llvm::Error prepare(Graph &Unit);

/// groups.cpp: takes the associative sections of COMDATs that lost out of lists such as `.CRT$XCU`.
/// A reference to one of their local symbols would otherwise keep them there.
void unlistLostSections(Graph &Unit);

/// coff.cpp: resolves image-relative edges. The graph must have its addresses.
void setImageBase(LinkGraph &G, Graph &Unit, uint64_t Base);

} // namespace orcjit::coff
