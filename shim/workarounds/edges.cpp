// Symptom: a relocation with a damaged offset makes JITLink write outside the block that it
// patches. Cause: JITLink's ELF reader does not compare the offset with the section's size, and its
// passes only assert what they need of the bytes around a fixup. These checks can go when every
// supported LLVM reports such edges as errors.
#include "../link/graph.h"

#include "llvm/ExecutionEngine/JITLink/aarch64.h"
#include "llvm/ExecutionEngine/JITLink/x86_64.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
/// What JITLink touches for an edge.
struct FixupShape {
  /// How many bytes it writes at the edge's offset.
  uint32_t Width = 4;
  /// How many bytes before the offset belong to an instruction that it may relax.
  uint32_t Prefix = 0;
  /// It adds bits to an AArch64 instruction, whose bits under `Mask` must equal `Opcode`.
  uint32_t Mask = 0, Opcode = 0;
};

FixupShape shapeOnX86(Edge::Kind Kind) {
  using namespace x86_64;
  switch (Kind) {
  case Pointer8:
  case Delta8:
    return {1};
  case Pointer16:
    ORCJIT_SINCE_LLVM_20(case Delta16:)
    return {2};
  case Pointer64:
  case Delta64:
  case NegDelta64:
  case Delta64FromGOT:
  case RequestGOTAndTransformToDelta64:
  case RequestGOTAndTransformToDelta64FromGOT:
    ORCJIT_SINCE_LLVM_20(case Size64:)
    return {8};
  case RequestGOTAndTransformToPCRel32GOTLoadRelaxable:
    return {4, 2};
  case RequestGOTAndTransformToPCRel32GOTLoadREXRelaxable:
  case RequestTLVPAndTransformToPCRel32TLVPLoadREXRelaxable:
    return {4, 3};
  default:
    return {};
  }
}

FixupShape shapeOnAArch64(Edge::Kind Kind) {
  using namespace aarch64;
  switch (Kind) {
  case Pointer64:
  case Delta64:
  case NegDelta64:
    ORCJIT_SINCE_LLVM_20(case Pointer64Authenticated:)
    return {8};
  case Branch26PCRel: // B or BL
    return {4, 0, 0x7fffffff, 0x14000000};
  case Page21: // ADRP
  case RequestGOTAndTransformToPage21:
  case RequestTLVPAndTransformToPage21:
    return {4, 0, 0xffffffe0, 0x90000000};
  case RequestGOTAndTransformToPageOffset12: // LDR of 64 bits
  case RequestTLVPAndTransformToPageOffset12:
    return {4, 0, 0xfffffc00, 0xf9400000};
  default:
    return {};
  }
}
} // namespace

Error checkEdges(LinkGraph &G, Section &S) {
  auto *ShapeOf = G.getTargetTriple().isAArch64() ? shapeOnAArch64 : shapeOnX86;
  bool IsUnwindTable = isUnwindTable(S);
  for (Block *B : S.blocks())
    for (Edge &E : B->edges()) {
      if (!E.isRelocation())
        continue;
      auto Blame = [&](const char *Fault) {
        return failure("a relocation in `" + S.getName() + "` " + Fault);
      };
      FixupShape Shape = ShapeOf(E.getKind());
      uint64_t Offset = E.getOffset();
      if (B->isZeroFill() || Offset < Shape.Prefix || Offset + Shape.Width > B->getSize())
        return Blame("reaches outside the bytes that it may patch");
      if (Shape.Mask &&
          (support::endian::read32le(B->getContent().data() + Offset) & Shape.Mask) != Shape.Opcode)
        return Blame("does not fit the instruction that it patches");
      // JITLink may look the address up in a DenseMap, which reserves the highest keys.
      const Symbol &Target = E.getTarget();
      if (IsUnwindTable && Target.isAbsolute() && int64_t(Target.getAddress().getValue()) < 0)
        return Blame("points outside the address space");
      if (Target.isDefined() && !isLinked(Target.getBlock().getSection()))
        return Blame("points into a section that is not loaded");
    }
  return Error::success();
}

} // namespace orcjit
