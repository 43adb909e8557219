// Links ELF's `.eh_frame` as plain data where that is possible. JITLink would make a block of each
// record, so that it can go when its function is pruned. That is a third of a link's time, and most
// links prune no function.
#include "graph.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
/// Counts the FDEs of one object's table. Fails if the table cannot be followed by another as it
/// is, or if an FDE has no relocation that names one of the graph's functions.
std::optional<uint64_t> countPlainFdes(Block &Table) {
  if (Table.isZeroFill())
    return std::nullopt;
  ArrayRef<char> Content = Table.getContent();
  auto Relocation = Table.edges().begin(), End = Table.edges().end();
  uint64_t Fdes = 0;
  // A record is its length, a word that is 0 in a CIE, and in an FDE the function's address.
  for (uint64_t At = 0; At < Content.size();) {
    if (Content.size() - At < 12)
      return std::nullopt;
    uint64_t Length = support::endian::read32le(&Content[At]);
    if (Length < 8 || Length % 4 || Length > Content.size() - At - 4)
      return std::nullopt;
    if (support::endian::read32le(&Content[At + 4])) {
      while (Relocation != End && Relocation->getOffset() < At + 8)
        ++Relocation;
      if (Relocation == End || Relocation->getOffset() != At + 8 ||
          !Relocation->getTarget().isDefined())
        return std::nullopt;
      ++Fdes;
    }
    At += 4 + Length;
  }
  return Fdes;
}
} // namespace

std::optional<uint64_t> keepFramesWhole(LinkGraph &G) {
  Section *Frames = G.findSectionByName(".eh_frame");
  if (!Frames || Frames->blocks().empty())
    return 0;
  if (!isAllocated(*Frames))
    return std::nullopt;
  uint64_t Fdes = 0;
  SmallVector<Block *> Tables(Frames->blocks().begin(), Frames->blocks().end());
  for (Block *Table : Tables) {
    std::optional<uint64_t> Count = countPlainFdes(*Table);
    if (!Count)
      return std::nullopt;
    Fdes += *Count;
  }
  static constexpr char EndMarker[4] = {};
  Tables.push_back(
      &G.createContentBlock(*Frames, EndMarker, orc::ExecutorAddr(~uint64_t(7)), 4, 0));
  for (Block *Table : Tables)
    G.addAnonymousSymbol(*Table, 0, 0, false, true);
  return Fdes;
}

uint64_t countSplitFdes(LinkGraph &G) {
  Section *Frames = G.findSectionByName(".eh_frame");
  return !Frames ? 0 : count_if(Frames->blocks(), [](Block *B) {
    return !B->isZeroFill() && B->getSize() >= 8 &&
           support::endian::read32le(B->getContent().data() + 4) != 0;
  });
}

} // namespace orcjit
