// Tells whether an AArch64 instruction writes x18. LLVM's C API gives only its text.
#include <cstddef>
#include <cstdint>

#ifdef ORCJIT_HAS_AARCH64
#include "../versions.h"

#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {
/// A machine that has every extension. Only its constant tables are used, so threads share it.
const TargetMachine &machine() {
  static const TargetMachine *Machine = [] {
    LLVMInitializeAArch64Disassembler();
    auto TT = orcjit::tripleArgument(Triple("aarch64-unknown-linux-gnu"));
    std::string Unused;
    return TargetRegistry::lookupTarget(TT, Unused)
        ->createTargetMachine(TT, "generic", "+all", TargetOptions(), std::nullopt);
  }();
  return *Machine;
}

/// Some versions of LLVM give a reference, and some a pointer.
template <typename T> const T &held(const T *Pointer) { return *Pointer; }
template <typename T> const T &held(const T &Reference) { return Reference; }
} // namespace

/// Sets the flag of each word that does.
extern "C" void orcjit_shim_write_x18(const uint32_t *Words, size_t Count, bool *Writes) {
  const TargetMachine &M = machine();
  const MCRegisterInfo &Registers = held(M.getMCRegisterInfo());
  static const unsigned X18 = [&] {
    unsigned Number = 1;
    while (StringRef(Registers.getName(Number)) != "X18")
      ++Number;
    return Number;
  }();
  MCContext Context(M.getTargetTriple(), M.getMCAsmInfo(), M.getMCRegisterInfo(),
                    M.getMCSubtargetInfo());
  std::unique_ptr<MCDisassembler> Decoder(
      M.getTarget().createMCDisassembler(held(M.getMCSubtargetInfo()), Context));

  for (size_t Index = 0; Index < Count; ++Index) {
    MCInst I;
    uint64_t Size;
    uint8_t Bytes[4];
    support::endian::write32le(Bytes, Words[Index]);
    if (Decoder->getInstruction(I, Size, Bytes, 0, nulls()) == MCDisassembler::Fail)
      continue;
    // Results come first. They include a base that is written back, and tuples of registers.
    unsigned Results = held(M.getMCInstrInfo()).get(I.getOpcode()).getNumDefs();
    for (unsigned N = 0; N < std::min(Results, I.getNumOperands()); ++N)
      if (const MCOperand &Result = I.getOperand(N); Result.isReg() && Result.getReg())
        Writes[Index] |= Registers.regsOverlap(Result.getReg(), X18);
  }
}
#else
extern "C" void orcjit_shim_write_x18(const uint32_t *, size_t, bool *) {}
#endif
