// Works around wrong code from AArch64's FastISel, which takes two kinds of `sext` to be free.
//
// It folds one into a `load i1`, which it then masks to one bit. And it trusts a `signext`
// parameter to fill 64 bits, where callers fill 32 (llvm/llvm-project#205830). A `freeze` hides
// where the operand comes from, and costs a copy. This can go when both are fixed in every LLVM
// that we support.
#pragma once

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Pass.h"

namespace orcjit {

class SignExtensionGuard final : public llvm::FunctionPass {
  static inline char ID = 0;
  /// Above level 0, FastISel only gets the `optnone` functions.
  bool GuardsAll;

  static bool seemsExtended(const llvm::Value *V) {
    auto *Parameter = llvm::dyn_cast<llvm::Argument>(V);
    return Parameter ? Parameter->hasSExtAttr()
                     : llvm::isa<llvm::LoadInst>(V) && V->getType()->isIntegerTy(1);
  }

public:
  explicit SignExtensionGuard(bool GuardsAll) : FunctionPass(ID), GuardsAll(GuardsAll) {}

  llvm::StringRef getPassName() const override { return "Guard sign extensions"; }

  bool runOnFunction(llvm::Function &F) override {
    bool Changed = false;
    if (GuardsAll || F.hasOptNone())
      for (llvm::Instruction &I : instructions(F))
        if (llvm::isa<llvm::SExtInst>(I) && seemsExtended(I.getOperand(0))) {
          I.setOperand(0, new llvm::FreezeInst(I.getOperand(0), "", I.getIterator()));
          Changed = true;
        }
    return Changed;
  }
};

} // namespace orcjit
