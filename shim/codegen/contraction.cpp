// Forbids or allows fusing a multiplication with an addition.
//
// This is done in the IR, since `TargetOptions::AllowFPOpFusion` overrules neither a `contract`
// flag nor the constant folder, and FastISel does not read it.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {
/// The two operations that an intrinsic may fuse. Returns null if `Call` is no such intrinsic.
Value *unfused(IntrinsicInst &Call) {
  IRBuilder<> B(&Call);
  B.setFastMathFlags(Call.getFastMathFlags());
  Intrinsic::ID ID = Call.getIntrinsicID();
  if (ID == Intrinsic::experimental_constrained_fmuladd) {
    auto &Strict = cast<ConstrainedFPIntrinsic>(Call);
    B.setIsFPConstrained(true);
    B.setDefaultConstrainedRounding(Strict.getRoundingMode().value_or(RoundingMode::Dynamic));
    B.setDefaultConstrainedExcept(Strict.getExceptionBehavior().value_or(fp::ebStrict));
  } else if (ID != Intrinsic::fmuladd &&
             !Call.getCalledFunction()->getName().starts_with("llvm.vp.fmuladd.")) {
    return nullptr;
  }
  // The lanes that `llvm.vp.fmuladd` masks off are poison, so they may as well be computed.
  return B.CreateFAdd(B.CreateFMul(Call.getArgOperand(0), Call.getArgOperand(1)),
                      Call.getArgOperand(2));
}

/// Turns a sum with a product that nothing else uses into `llvm.fmuladd`.
void fuse(Instruction &Sum) {
  for (unsigned Side : {0, 1}) {
    auto *Product = dyn_cast<Instruction>(Sum.getOperand(Side));
    if (!Product || Product->getOpcode() != Instruction::FMul || !Product->hasOneUse())
      continue;
    IRBuilder<> B(&Sum);
    FastMathFlags Flags = Sum.getFastMathFlags();
    Flags &= Product->getFastMathFlags();
    B.setFastMathFlags(Flags);
    Value *Operands[] = {Product->getOperand(0), Product->getOperand(1), Sum.getOperand(1 - Side)};
    if (Sum.getOpcode() == Instruction::FSub) {
      Value *&Subtracted = Operands[Side ? 0 : 2];
      Subtracted = B.CreateFNeg(Subtracted);
    }
    Sum.replaceAllUsesWith(B.CreateIntrinsic(Sum.getType(), Intrinsic::fmuladd, Operands));
    Sum.eraseFromParent();
    Product->eraseFromParent();
    return;
  }
}

bool isSum(const Instruction &I) {
  return I.getOpcode() == Instruction::FAdd || I.getOpcode() == Instruction::FSub;
}
} // namespace

extern "C" void orcjit_shim_forbid_contraction(Module *M) {
  for (Function &F : *M) {
    // Before LLVM 22, this attribute lets the code generator fuse whatever the flags say.
    F.removeFnAttr("unsafe-fp-math");
    for (Instruction &I : make_early_inc_range(instructions(F))) {
      if (!isa<FPMathOperator>(I))
        continue;
      I.setHasAllowContract(false);
      if (Value *Result = isa<IntrinsicInst>(I) ? unfused(cast<IntrinsicInst>(I)) : nullptr) {
        I.replaceAllUsesWith(Result);
        I.eraseFromParent();
      }
    }
  }
}

/// Sets `contract` flags. FastISel ignores those, so the functions that it will select are fused
/// here: all of them with `Unoptimized`, and otherwise those that are `optnone`.
extern "C" void orcjit_shim_allow_contraction(Module *M, bool Unoptimized) {
  for (Function &F : *M) {
    SmallVector<Instruction *> Sums;
    for (Instruction &I : instructions(F)) {
      if (isSum(I) || I.getOpcode() == Instruction::FMul || I.getOpcode() == Instruction::FNeg)
        I.setHasAllowContract(true);
      if (isSum(I) && (Unoptimized || F.hasOptNone()))
        Sums.push_back(&I);
    }
    for (Instruction *Sum : Sums)
      fuse(*Sum);
  }
}
