// The LLJIT, and the link or unlink that a thread is doing in it.
#pragma once

#include "graph.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <atomic>

namespace orcjit {

/// In the order in which JITLink lays segments out.
enum Lane : uint32_t { Constants, Data, Code, LaneCount };

/// What a graph takes of a slab. Mirrored in src/memory/plan.rs.
struct Need {
  uint64_t Size[LaneCount];
  uint64_t Alignment;
};

class Slab;

/// The caller's side of a link. Mirrored in src/ffi/session.rs.
struct Client {
  void *Context;
  /// Whether the constants should go into the pages of the code.
  bool (*ConstantsJoinCode)(void *, const Need *);
  /// How many bytes of address space to leave after the code, given the number of FDEs.
  uint64_t (*CodePadding)(void *, const Need *, uint64_t Fdes);
  /// A slab to try, asked for again as long as they are full. Null ends the link.
  Slab *(*NextSlab)(void *, const Need *);
  /// Makes a range usable and fills its start. False ends the link.
  bool (*Write)(void *, Lane, uint64_t Address, uint64_t Size, Bytes Content);
  void (*OnSymbol)(void *, Bytes Name, uint64_t Address, uint32_t Object, bool Hidden, bool IsCode);
  void (*OnSection)(void *, Bytes Name, uint64_t Address, uint64_t Size);
  void (*OnIfunc)(void *, uint64_t Slot, uint64_t Resolver);
};
static_assert(sizeof(Need) == 32 && sizeof(Client) == 64);

/// JITLink calls plugins and memory managers on the linking thread, and passes them no context.
struct Job {
  const Client *Caller = nullptr;
  Graph *Unit = nullptr;
  LinkGraph *Placing = nullptr;
  Slab *Place = nullptr;
  /// The content size of each segment that has yet to get its working memory, last first.
  llvm::SmallVector<uint64_t, LaneCount> Unprepared;
  bool Failed = false;
  std::string Reason;

  Job() { Current = this; }
  ~Job() { Current = nullptr; }
  static inline thread_local Job *Current = nullptr;
};

struct Session {
  std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> Memory;
  std::unique_ptr<llvm::orc::LLJIT> Jit;
  std::atomic<uint64_t> Links{0}, Live{0};
  /// How many names were interned since the pool was last swept.
  std::atomic<uint64_t> Unswept{0};

  auto names() { return Jit->getExecutionSession().getSymbolStringPool(); }
};

/// slabs.cpp: places each graph in the slab that the job's client offers.
std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> createSlabRouter();
/// slabs.cpp: the lowest address of a slab.
uint64_t baseOf(const Slab &S);

} // namespace orcjit
