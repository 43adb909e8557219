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
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {
/// A machine that has every extension. Only its constant tables are used, so threads share it.
const TargetMachine &machine(const Target &AArch64) {
  static const TargetMachine *Machine = [&] {
    auto TT = orcjit::tripleArgument(Triple("aarch64-unknown-linux-gnu"));
    return AArch64.createTargetMachine(TT, "generic", "+all", TargetOptions(), std::nullopt);
  }();
  return *Machine;
}

/// TargetMachine's getters return a reference in some versions of LLVM, and a pointer in others.
template <typename T> const T &dereference(const T *Pointer) { return *Pointer; }
template <typename T> const T &dereference(const T &Reference) { return Reference; }
} // namespace

/// Sets `Writes[I]` if the instruction `Words[I]` writes x18 or w18.
extern "C" void orcjit_shim_find_x18_writes(const Target *AArch64, const uint32_t *Words,
                                            size_t Count, bool *Writes) {
  const TargetMachine &M = machine(*AArch64);
  const MCRegisterInfo &Registers = dereference(M.getMCRegisterInfo());
  static const unsigned X18 = [&] {
    unsigned Number = 1;
    while (StringRef(Registers.getName(Number)) != "X18")
      ++Number;
    return Number;
  }();
  MCContext Context(M.getTargetTriple(), M.getMCAsmInfo(), M.getMCRegisterInfo(),
                    M.getMCSubtargetInfo());
  std::unique_ptr<MCDisassembler> Decoder(
      M.getTarget().createMCDisassembler(dereference(M.getMCSubtargetInfo()), Context));

  for (size_t Index = 0; Index < Count; ++Index) {
    MCInst I;
    uint64_t Size;
    uint8_t Bytes[4];
    support::endian::write32le(Bytes, Words[Index]);
    if (Decoder->getInstruction(I, Size, Bytes, 0, nulls()) == MCDisassembler::Fail)
      continue;
    // The defined operands come first. They include a base register that is written back, and
    // register tuples.
    unsigned Results = dereference(M.getMCInstrInfo()).get(I.getOpcode()).getNumDefs();
    for (unsigned N = 0; N < std::min(Results, I.getNumOperands()); ++N)
      if (const MCOperand &Result = I.getOperand(N); Result.isReg() && Result.getReg())
        Writes[Index] |= Registers.regsOverlap(Result.getReg(), X18);
  }
}
#else
extern "C" void orcjit_shim_find_x18_writes(const void *, const uint32_t *, size_t, bool *) {}
#endif
