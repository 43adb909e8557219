// Lays a graph out in a slab. The client picks the range, since MapperJITLinkMemoryManager searches
// its holes one by one and never gives a reservation back; a manager then fills that one range.
// Shifting each segment into a lane of equal permissions lets the kernel merge the mappings of
// neighbouring modules.
#include "session.h"

#include "llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h"

using namespace llvm;
using namespace llvm::jitlink;
using namespace llvm::orc;

namespace orcjit {
namespace {
bool has(MemProt Prot, MemProt Bit) { return (Prot & Bit) != MemProt::None; }

Lane laneOf(MemProt Prot) {
  return has(Prot, MemProt::Exec) ? Code : has(Prot, MemProt::Write) ? Data : Constants;
}

MemProt protectionOf(Lane L) {
  return MemProt::Read | (L == Code ? MemProt::Exec : L == Data ? MemProt::Write : MemProt::None);
}

/// The client owns the pages: it fills them through `Write`, and discards them at unload.
class LaneMapper : public MemoryMapper {
  LinkGraph &G;
  Placement Place;
  /// The content size of each segment that has yet to get its working memory, last first.
  SmallVector<uint64_t, LaneCount> Unprepared;

public:
  LaneMapper(LinkGraph &G, Placement Place, ArrayRef<uint64_t> ContentSizes)
      : G(G), Place(Place), Unprepared(ContentSizes) {}

  unsigned getPageSize() override { return Place.Granule; }

  void reserve(size_t Size, OnReservedFunction Done) override {
    if (Size > Place.Size)
      return Done(failure("it is larger than it measured"));
    Done(ExecutorAddrRange(ExecutorAddr(Place.Start), Place.Size));
  }

  /// Allocates a segment's working memory. The size that the manager passes is ignored, since it
  /// includes the zero fill, which needs none.
  char *prepare(ORCJIT_GRAPH_AND ExecutorAddr, size_t) override {
    auto Buffer = G.allocateBuffer(Unprepared.pop_back_val());
    std::fill(Buffer.begin(), Buffer.end(), 0);
    return Buffer.data();
  }

  /// The client remembers why a write failed, so no error is passed to JITLink.
  void initialize(AllocInfo &Info, OnInitializedFunction Done) override {
    ActiveLink &Link = *ActiveLink::Current;
    for (auto &Segment : Info.Segments) {
      Lane L = laneOf(Segment.AG.getMemProt());
      uint64_t Address = Info.MappingBase.getValue() + Segment.Offset + L * Place.Stride;
      uint64_t Size = Segment.ContentSize + Segment.ZeroFillSize;
      if (Size && !Link.Failed)
        Link.Failed = !Link.Caller.Write(Link.Caller.Context, L, Address, Size,
                                         {Segment.WorkingMem, Segment.ContentSize});
    }
    Done(Info.MappingBase);
  }

  void deinitialize(ArrayRef<ExecutorAddr>, OnDeinitializedFunction Done) override {
    Done(Error::success());
  }

  void release(ArrayRef<ExecutorAddr>, OnReleasedFunction Done) override { Done(Error::success()); }
};

/// Hands ORC no allocation to keep, since the client owns the pages.
class UnrecordedAlloc : public JITLinkMemoryManager::InFlightAlloc {
  std::unique_ptr<InFlightAlloc> Inner;

public:
  explicit UnrecordedAlloc(std::unique_ptr<InFlightAlloc> Inner) : Inner(std::move(Inner)) {}

  void abandon(OnAbandonedFunction Done) override { Inner->abandon(std::move(Done)); }

  void finalize(OnFinalizedFunction Done) override {
    Inner->finalize([&](Expected<JITLinkMemoryManager::FinalizedAlloc> Result) {
      if (Result)
        Result->release();
      Done(std::move(Result));
    });
  }
};

/// Checks what JITLink's passes have made of a section, now that unused blocks are pruned.
Error checkPruned(LinkGraph &G, Section &S) {
  if (!isAllocated(S) && !S.empty())
    return failure("section `" + S.getName() + "` is referred to, but is not marked as loaded");
  // A relocation that fitted the whole table may straddle the records that it was split into.
  if (!ActiveLink::Current->Unit.WholeFdes && S.getName().ends_with("eh_frame"))
    return checkEdges(G, S);
  return Error::success();
}

/// Gives a loaded section the protection of a lane.
Error sortIntoLane(Section &S) {
  if (has(S.getMemProt(), MemProt::Exec) && has(S.getMemProt(), MemProt::Write) && !S.empty())
    return failure("section `" + S.getName() + "` is both writable and executable");
  // ELF's `.data.rel.ro` and Mach-O's stack maps are writable only so that they can be relocated.
  bool Relocated = S.getName() == ".data.rel.ro" || S.getName().starts_with(".data.rel.ro.") ||
                   S.getName().ends_with(",__llvm_stackmaps");
  S.setMemProt(protectionOf(Relocated ? Constants : laneOf(S.getMemProt())));
  S.setMemLifetime(MemLifetime::Standard);
  return Error::success();
}

Footprint measure(LinkGraph &G, SmallVectorImpl<uint64_t> &ContentSizes) {
  Footprint N{{}, 1};
  ContentSizes.clear();
  BasicLayout Layout(G);
  for (auto &[Group, Segment] : Layout.segments()) {
    N.Size[laneOf(Group.getMemProt())] = Segment.ContentSize + Segment.ZeroFillSize;
    N.Alignment = std::max<uint64_t>(N.Alignment, Segment.Alignment.value());
    ContentSizes.insert(ContentSizes.begin(), Segment.ContentSize);
  }
  return N;
}

class SlabMemoryManager : public JITLinkMemoryManager {
public:
  void allocate(const JITLinkDylib *, LinkGraph &G, OnAllocatedFunction Done) override {
    ActiveLink &Link = *ActiveLink::Current;
    SmallVector<uint64_t, LaneCount> ContentSizes;
    SmallVector<Section *, 8> Loaded;
    for (Section &S : G.sections()) {
      if (Error E = checkPruned(G, S))
        return Done(std::move(E));
      if (!isAllocated(S))
        continue;
      if (Error E = sortIntoLane(S))
        return Done(std::move(E));
      Loaded.push_back(&S);
    }
    auto Pad = [&](StringRef Name, Lane L, uint64_t Size) {
      Section &S = sectionLike(G, Name, protectionOf(L));
      G.createZeroFillBlock(S, Size, ExecutorAddr(), 1, 0);
      if (!is_contained(Loaded, &S))
        Loaded.push_back(&S);
    };
    Footprint N = measure(G, ContentSizes);
    if (!N.Size[Constants] && !N.Size[Data] && !N.Size[Code]) {
      // The manager tells allocations apart by their address, so none may be empty.
      Pad("$padding", Constants, 1);
      N = measure(G, ContentSizes);
    } else if (Link.Caller.ConstantsJoinCode(Link.Caller.Context, &N)) {
      for (Section *S : Loaded)
        if (laneOf(S->getMemProt()) == Constants)
          S->setMemProt(protectionOf(Code));
      N = measure(G, ContentSizes);
    }
    uint64_t Fdes = Link.Unit.WholeFdes ? *Link.Unit.WholeFdes : countSplitFdes(G);
    if (uint64_t Padding = Link.Caller.CodePadding(Link.Caller.Context, &N, Fdes)) {
      Pad("$code_padding", Code, Padding);
      N = measure(G, ContentSizes);
    }
    if (!Link.Caller.Allocate(Link.Caller.Context, &N, &Link.Place))
      return Done(failure("no memory"));
    Link.Manager = std::make_unique<MapperJITLinkMemoryManager>(
        Link.Place.Granule, std::make_unique<LaneMapper>(G, Link.Place, ContentSizes));
    Link.Manager->allocate(nullptr, G, [&](AllocResult Result) {
      if (!Result)
        return Done(Result.takeError());
      for (Section *S : Loaded)
        for (Block *B : S->blocks())
          B->setAddress(B->getAddress() + laneOf(S->getMemProt()) * Link.Place.Stride);
      Done(std::make_unique<UnrecordedAlloc>(std::move(*Result)));
    });
  }

  /// ORC is given no allocation, so it has none to give back.
  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction Done) override {
    Done(Error::success());
  }
};
} // namespace

std::unique_ptr<JITLinkMemoryManager> createMemoryManager() {
  return std::make_unique<SlabMemoryManager>();
}

} // namespace orcjit
