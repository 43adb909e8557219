// The LLJIT, and the link that a thread is doing in it.
#pragma once

#include "graph.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <atomic>

namespace orcjit {

/// The parts of a slab, each with its own protection, in the order in which JITLink lays segments
/// out.
enum Lane : uint32_t { Constants, Data, Code, LaneCount };

/// What a graph takes of a slab. Mirrored in src/base/layout.rs.
struct Footprint {
  uint64_t Size[LaneCount];
  uint64_t Alignment;
};

/// The range of a slab in which a graph is laid out. Mirrored in src/ffi/session.rs.
struct Placement {
  uint64_t Start, Size, Granule, Stride, SlabBase;
};

/// The caller's side of a link. Mirrored in src/ffi/session.rs.
struct Client {
  void *Context;
  /// Whether the constants should go into the pages of the code.
  bool (*ConstantsJoinCode)(void *, const Footprint *);
  /// How many bytes of address space to leave after the code, given the number of FDEs.
  uint64_t (*CodePadding)(void *, const Footprint *, uint64_t Fdes);
  /// Finds a range for the graph. False ends the link.
  bool (*Allocate)(void *, const Footprint *, Placement *);
  /// Makes a range usable and fills its start. False ends the link.
  bool (*Write)(void *, Lane, uint64_t Address, uint64_t Size, Bytes Content);
  void (*OnSymbol)(void *, Bytes Name, uint64_t Address, uint64_t Size, uint32_t Object,
                   bool Hidden, bool IsCode);
  void (*OnFunction)(void *, Bytes Name, uint64_t Address, uint64_t Size);
  void (*OnSection)(void *, Bytes Name, uint64_t Address, uint64_t Size);
  void (*OnIfunc)(void *, uint64_t Slot, uint64_t Resolver);
};
static_assert(sizeof(Footprint) == 32 && sizeof(Placement) == 40 && sizeof(Client) == 72);

/// The link that a thread is doing. JITLink calls plugins and memory managers on the linking
/// thread, and passes them no context.
struct ActiveLink {
  const Client &Caller;
  Graph &Unit;
  Placement Place{};
  /// Lays the graph out within `Place`.
  std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> Manager;
  bool Failed = false;
  std::string Reason;

  ActiveLink(const Client &Caller, Graph &Unit) : Caller(Caller), Unit(Unit) { Current = this; }
  ~ActiveLink() { Current = nullptr; }
  static inline thread_local ActiveLink *Current = nullptr;
};

struct Session {
  std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> Memory;
  std::unique_ptr<llvm::orc::LLJIT> Jit;
  /// Is responsible for no symbol. Each link is delegated none of them, which ORC keeps no record
  /// of.
  std::unique_ptr<llvm::orc::MaterializationResponsibility> Nothing;
  /// How many names were interned since the pool was last swept.
  std::atomic<uint64_t> Unswept{0};

  auto names() { return Jit->getExecutionSession().getSymbolStringPool(); }
};

/// slabs.cpp: places each graph in the range that the active link's client gives.
std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> createMemoryManager();

/// symbols.cpp: a pass for after allocation, while symbols still have their blocks and sizes.
llvm::Error reportSymbols(LinkGraph &G);

} // namespace orcjit
