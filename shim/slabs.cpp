// Each slab is a MapperJITLinkMemoryManager over one reservation, so an empty one can be given
// back. The manager hands out a contiguous range; shifting each segment of it into a lane of
// equal permissions lets the kernel merge the mappings of neighbouring modules.
#include "session.h"

#include "llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h"

using namespace llvm;
using namespace llvm::jitlink;
using namespace llvm::orc;

namespace orcjit {
namespace {
struct Geometry {
  uint64_t Base, Capacity, Granule, Stride;
};

bool has(MemProt Prot, MemProt Bit) { return (Prot & Bit) != MemProt::None; }

Lane laneOf(MemProt Prot) {
  return has(Prot, MemProt::Exec) ? Code : has(Prot, MemProt::Write) ? Data : Constants;
}

MemProt protectionOf(Lane L) {
  return MemProt::Read | (L == Code ? MemProt::Exec : L == Data ? MemProt::Write : MemProt::None);
}

/// The client owns the pages: it fills them through `Write`, and discards them after an unlink.
class LaneMapper : public MemoryMapper {
  Geometry Shape;
  bool Reserved = false;

public:
  explicit LaneMapper(Geometry Shape) : Shape(Shape) {}

  unsigned getPageSize() override { return Shape.Granule; }

  void reserve(size_t, OnReservedFunction Done) override {
    if (std::exchange(Reserved, true))
      return Done(failure("the slab is full"));
    Done(ExecutorAddrRange(ExecutorAddr(Shape.Base), Shape.Capacity));
  }

  /// The size that the manager passes includes the zero fill, which needs no working memory.
  char *prepare(ORCJIT_GRAPH_AND ExecutorAddr, size_t) override {
    auto Buffer = Job::Current->Placing->allocateBuffer(Job::Current->Unprepared.pop_back_val());
    std::fill(Buffer.begin(), Buffer.end(), 0);
    return Buffer.data();
  }

  /// Never fails, since the manager would leak the range: the job remembers instead.
  void initialize(AllocInfo &Info, OnInitializedFunction Done) override {
    Job &J = *Job::Current;
    for (auto &Segment : Info.Segments) {
      Lane L = laneOf(Segment.AG.getMemProt());
      uint64_t Address = Info.MappingBase.getValue() + Segment.Offset + L * Shape.Stride;
      uint64_t Size = Segment.ContentSize + Segment.ZeroFillSize;
      if (Size && !J.Failed)
        J.Failed = !J.Caller->Write(J.Caller->Context, L, Address, Size,
                                    {Segment.WorkingMem, Segment.ContentSize});
    }
    Done(Info.MappingBase);
  }

  void deinitialize(ArrayRef<ExecutorAddr>, OnDeinitializedFunction Done) override {
    Done(Error::success());
  }

  void release(ArrayRef<ExecutorAddr>, OnReleasedFunction Done) override { Done(Error::success()); }
};

/// The manager's own `abandon` leaks the range, and on LLVM 19 unmaps the whole slab.
class Pending : public JITLinkMemoryManager::InFlightAlloc {
  JITLinkMemoryManager &Owner;
  std::unique_ptr<InFlightAlloc> Inner;

public:
  Pending(JITLinkMemoryManager &Owner, std::unique_ptr<InFlightAlloc> Inner)
      : Owner(Owner), Inner(std::move(Inner)) {}

  void finalize(OnFinalizedFunction Done) override {
    // `Done` may destroy this object.
    auto Running = std::move(Inner);
    Running->finalize(std::move(Done));
  }

  void abandon(OnAbandonedFunction Done) override {
    Job::Current->Failed = true;
    auto Finalized = Inner->finalize();
    Done(Finalized ? Owner.deallocate(std::move(*Finalized)) : Finalized.takeError());
  }
};

/// Gives each section the protection of a lane.
Error sortIntoLanes(LinkGraph &G) {
  for (Section &S : G.sections()) {
    if (!isAllocated(S))
      continue;
    if (has(S.getMemProt(), MemProt::Exec) && has(S.getMemProt(), MemProt::Write) && !S.empty())
      return failure("section `" + S.getName() + "` is both writable and executable");
    // ELF makes these writable only for the dynamic linker's sake.
    bool Relocated = S.getName() == ".data.rel.ro" || S.getName().starts_with(".data.rel.ro.");
    S.setMemProt(protectionOf(Relocated ? Constants : laneOf(S.getMemProt())));
    S.setMemLifetime(MemLifetime::Standard);
  }
  return Error::success();
}

/// JITLink has split `.eh_frame` into a block for each record. A CIE has 0 for its second word.
uint64_t countFdes(LinkGraph &G) {
  Section *Frames = G.findSectionByName(".eh_frame");
  return !Frames ? 0 : count_if(Frames->blocks(), [](Block *B) {
    return !B->isZeroFill() && B->getSize() >= 8 &&
           support::endian::read32le(B->getContent().data() + 4) != 0;
  });
}

Need measure(LinkGraph &G, SmallVectorImpl<uint64_t> &ContentSizes) {
  Need N{{}, 1};
  ContentSizes.clear();
  BasicLayout Layout(G);
  for (auto &[Group, Segment] : Layout.segments()) {
    N.Size[laneOf(Group.getMemProt())] = Segment.ContentSize + Segment.ZeroFillSize;
    N.Alignment = std::max<uint64_t>(N.Alignment, Segment.Alignment.value());
    ContentSizes.insert(ContentSizes.begin(), Segment.ContentSize);
  }
  return N;
}
} // namespace

class Slab : public MapperJITLinkMemoryManager {
public:
  const uint64_t Base, Stride;

  explicit Slab(Geometry Shape)
      : MapperJITLinkMemoryManager(Shape.Capacity, std::make_unique<LaneMapper>(Shape)),
        Base(Shape.Base), Stride(Shape.Stride) {}

  /// Null if the graph does not fit.
  std::unique_ptr<JITLinkMemoryManager::InFlightAlloc> place(LinkGraph &G) {
    std::unique_ptr<JITLinkMemoryManager::InFlightAlloc> Placed;
    allocate(nullptr, G, [&](AllocResult Result) {
      if (Result)
        Placed = std::make_unique<Pending>(*this, std::move(*Result));
      else
        consumeError(Result.takeError());
    });
    if (Placed)
      for (Section &S : G.sections())
        if (isAllocated(S))
          for (Block *B : S.blocks())
            B->setAddress(B->getAddress() + laneOf(S.getMemProt()) * Stride);
    return Placed;
  }
};

namespace {
class SlabRouter : public JITLinkMemoryManager {
public:
  void allocate(const JITLinkDylib *, LinkGraph &G, OnAllocatedFunction Done) override {
    Job &J = *Job::Current;
    J.Placing = &G;
    if (Error E = sortIntoLanes(G))
      return Done(std::move(E));
    Need N = measure(G, J.Unprepared);
    if (!N.Size[Constants] && !N.Size[Data] && !N.Size[Code]) {
      // The manager tells allocations apart by their address, so none may be empty.
      G.createZeroFillBlock(sectionNamed(G, "$padding", MemProt::Read), 1, ExecutorAddr(), 1, 0);
      N = measure(G, J.Unprepared);
    } else if (J.Caller->ConstantsJoinCode(J.Caller->Context, &N)) {
      for (Section &S : G.sections())
        if (laneOf(S.getMemProt()) == Constants)
          S.setMemProt(protectionOf(Code));
      N = measure(G, J.Unprepared);
    }
    if (uint64_t Padding = J.Caller->CodePadding(J.Caller->Context, &N, countFdes(G))) {
      G.createZeroFillBlock(sectionNamed(G, "$code_padding", protectionOf(Code)), Padding,
                            ExecutorAddr(), 1, 0);
      N = measure(G, J.Unprepared);
    }
    while ((J.Place = J.Caller->NextSlab(J.Caller->Context, &N)))
      if (auto Placed = J.Place->place(G))
        return Done(std::move(Placed));
    Done(failure("no slab"));
  }

  void deallocate(std::vector<FinalizedAlloc> Allocations, OnDeallocatedFunction Done) override {
    Job::Current->Place->deallocate(std::move(Allocations), std::move(Done));
  }
};
} // namespace

std::unique_ptr<JITLinkMemoryManager> createSlabRouter() { return std::make_unique<SlabRouter>(); }

uint64_t baseOf(const Slab &S) { return S.Base; }

extern "C" Slab *orcjit_shim_slab_new(uint64_t Base, uint64_t Capacity, uint64_t Granule,
                                      uint64_t Stride) {
  return new Slab({Base, Capacity, Granule, Stride});
}

extern "C" void orcjit_shim_slab_free(Slab *S) { delete S; }

} // namespace orcjit
