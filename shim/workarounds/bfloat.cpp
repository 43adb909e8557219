// Symptom: with AVX512-BF16 or AVX-NE-CONVERT, a subnormal bfloat result becomes zero.
// Cause: LLVM selects vcvtneps2bf16, which flushes them, for IR that does not allow that.
// This can go when LLVM keeps that instruction to its intrinsics.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {
/// Rounds to nearest, ties to even. Unlike the helper call, this stays in vector registers.
void narrowInIntegers(FPTruncInst &Narrow) {
  IRBuilder<> B(&Narrow);
  Value *Float = Narrow.getOperand(0);
  Type *Wide = Float->getType()->getWithNewType(B.getInt32Ty());
  Value *Bits = B.CreateBitCast(Float, Wide);
  Value *Odd = B.CreateAnd(B.CreateLShr(Bits, 16), 1);
  Value *Rounded = B.CreateAdd(B.CreateAdd(Bits, ConstantInt::get(Wide, 0x7fff)), Odd);
  Value *IsNaN = B.CreateICmpUGT(B.CreateAnd(Bits, 0x7fffffff), ConstantInt::get(Wide, 0x7f800000));
  Value *High = B.CreateLShr(B.CreateSelect(IsNaN, B.CreateOr(Bits, 0x400000), Rounded), 16);
  Value *Half = B.CreateTrunc(High, Wide->getWithNewBitWidth(16));
  Narrow.replaceAllUsesWith(B.CreateBitCast(Half, Narrow.getType()));
  Narrow.eraseFromParent();
}

bool needsInstructions(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  if (!Call)
    return false;
  StringRef Name = Call->getCalledOperand()->getName();
  return Call->isInlineAsm() || Name.starts_with("llvm.x86.");
}
} // namespace

/// Runs after the last IR pass.
extern "C" void orcjit_shim_keep_bfloat_subnormals(const TargetMachine *Machine, Module *M) {
  if (!Machine->getTargetTriple().isX86())
    return;
  for (Function &F : *M) {
    bool Rounds = false, Explicit = false;
    for (Instruction &I : make_early_inc_range(instructions(F))) {
      Explicit |= needsInstructions(I);
      if (!I.getType()->getScalarType()->isBFloatTy())
        continue;
      auto *Narrow = dyn_cast<FPTruncInst>(&I);
      if (Narrow && Narrow->getSrcTy()->getScalarType()->isFloatTy())
        narrowInIntegers(*Narrow);
      else
        Rounds |= isa<BinaryOperator, CallBase, FPTruncInst, SIToFPInst, UIToFPInst>(I);
    }
    if (Rounds && !Explicit) {
      Attribute Own = F.getFnAttribute("target-features");
      StringRef Features =
          Own.isValid() ? Own.getValueAsString() : Machine->getTargetFeatureString();
      F.addFnAttr("target-features", (Features + ",-avx512bf16,-avxneconvert").str());
    }
  }
}
