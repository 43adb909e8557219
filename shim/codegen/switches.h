// Turns small switches into comparisons and branches, for level 0. FastISel cannot select a switch,
// and leaves its whole block to SelectionDAG, which is many times slower. Clang ends each scope
// that has a cleanup with such a switch, so in C they would take a tenth of code generation.
#pragma once

#include "llvm/IR/IRBuilder.h"
#include "llvm/Pass.h"

namespace orcjit {

class SmallSwitchExpansion final : public llvm::FunctionPass {
  /// SelectionDAG compares case by case too, unless there are enough for a jump table.
  static constexpr unsigned MostCases = 3;
  static inline char ID = 0;

  static void expand(llvm::SwitchInst &Switch) {
    using namespace llvm;
    BasicBlock *First = Switch.getParent(), *Following = First->getNextNode();
    IRBuilder<> Builder(&Switch);
    // A `phi` has one entry for each edge, so each edge that moves takes one along.
    auto moveEdgeTo = [&](BasicBlock *Target) {
      if (Builder.GetInsertBlock() != First)
        for (PHINode &Phi : Target->phis())
          Phi.setIncomingBlock(Phi.getBasicBlockIndex(First), Builder.GetInsertBlock());
    };
    for (auto Case : Switch.cases()) {
      bool IsLast = Case.getCaseIndex() + 1 == Switch.getNumCases();
      BasicBlock *Otherwise =
          IsLast ? Switch.getDefaultDest()
                 : BasicBlock::Create(First->getContext(), "", First->getParent(), Following);
      Builder.CreateCondBr(Builder.CreateICmpEQ(Switch.getCondition(), Case.getCaseValue()),
                           Case.getCaseSuccessor(), Otherwise);
      moveEdgeTo(Case.getCaseSuccessor());
      if (IsLast)
        moveEdgeTo(Otherwise);
      else
        Builder.SetInsertPoint(Otherwise);
    }
    Switch.eraseFromParent();
  }

public:
  SmallSwitchExpansion() : FunctionPass(ID) {}

  llvm::StringRef getPassName() const override { return "Expand small switches"; }

  bool runOnFunction(llvm::Function &F) override {
    bool Changed = false;
    for (llvm::BasicBlock &Block : F)
      if (auto *Switch = llvm::dyn_cast<llvm::SwitchInst>(Block.getTerminator());
          Switch && Switch->getNumCases() > 0 && Switch->getNumCases() <= MostCases) {
        expand(*Switch);
        Changed = true;
      }
    return Changed;
  }
};

} // namespace orcjit
