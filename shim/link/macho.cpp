// Keeps a Mach-O object's compact unwind records as plain data, for src/sys/unix/compact_unwind.rs.
//
// Left alone, JITLink drops each DWARF entry that has a compact record, and builds an
// `__unwind_info` in its place. LLVM 19 cannot build that, only macOS 14 and later can be given
// it, and it is ordered by the addresses in the object, which merging objects changes.
#include "macho.h"

using namespace llvm;
using namespace llvm::jitlink;

namespace orcjit {
namespace {
Error keepCompactRecords(LinkGraph &G) {
  Section *Records = G.findSectionByName("__LD,__compact_unwind");
  if (!Records)
    return Error::success();
  Section &Kept = G.createSection("$compact_unwind", orc::MemProt::Read);
  for (Block *B : Records->blocks()) {
    // Padding between two objects' records would shift the second's.
    B->setAlignment(8);
    B->setAlignmentOffset(0);
    G.addAnonymousSymbol(*B, 0, 0, false, true);
  }
  G.mergeSections(Kept, *Records);
  return Error::success();
}

/// JITLink ends only ELF's `.eh_frame` with a zero length. The filler after the end marker stops an
/// older libunwind: see `TRAILER` in src/sys/unix/compact_unwind.rs.
Error terminateFrames(LinkGraph &G) {
  if (Section *Frames = G.findSectionByName("__TEXT,__eh_frame")) {
    MutableArrayRef<char> End = G.allocateBuffer(64);
    std::fill(End.begin(), End.end(), 0);
    std::fill(End.begin() + 4, End.end() - 4, 1);
    Block &Last = G.createContentBlock(*Frames, End, orc::ExecutorAddr(~uint64_t(127)), 4, 0);
    G.addAnonymousSymbol(Last, 0, 0, false, true);
  }
  return Error::success();
}
} // namespace

void addMachOPasses(LinkGraph &G, PassConfiguration &Passes) {
  if (!G.getTargetTriple().isOSBinFormatMachO())
    return;
  Passes.PrePrunePasses.insert(Passes.PrePrunePasses.begin(), keepCompactRecords);
  Passes.PrePrunePasses.push_back(terminateFrames);
}

} // namespace orcjit
