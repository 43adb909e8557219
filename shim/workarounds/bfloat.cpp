// Rounds `float` to `bfloat` without x86's instruction for that, which flushes subnormals to zero.
// src/compile/optimize/bfloat.rs describes the workaround, and picks the instructions.
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

/// Replaces an `fptrunc` from `float` to `bfloat` with integer arithmetic that rounds to nearest,
/// ties to even, and deletes it. Unlike a call of `__truncsfbf2`, that stays in vector registers.
extern "C" void orcjit_shim_expand_bfloat_truncation(FPTruncInst *Truncation) {
  IRBuilder<> B(Truncation);
  Value *Float = Truncation->getOperand(0);
  Type *Wide = Float->getType()->getWithNewType(B.getInt32Ty());
  Value *Bits = B.CreateBitCast(Float, Wide);
  Value *Odd = B.CreateAnd(B.CreateLShr(Bits, 16), 1);
  Value *Rounded = B.CreateAdd(B.CreateAdd(Bits, ConstantInt::get(Wide, 0x7fff)), Odd);
  Value *IsNaN = B.CreateICmpUGT(B.CreateAnd(Bits, 0x7fffffff), ConstantInt::get(Wide, 0x7f800000));
  Value *High = B.CreateLShr(B.CreateSelect(IsNaN, B.CreateOr(Bits, 0x400000), Rounded), 16);
  Value *Half = B.CreateTrunc(High, Wide->getWithNewBitWidth(16));
  Truncation->replaceAllUsesWith(B.CreateBitCast(Half, Truncation->getType()));
  Truncation->eraseFromParent();
}
