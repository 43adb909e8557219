// Lowers trampolines to plain data. LLVM would write machine code into their memory, which is
// usually on the stack and so cannot be executed. src/place/trampolines.rs reads the data.
#include "../bytes.h"

#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// Stores the function, and then the value for its `nest` parameter.
void lowerInitTrampoline(CallInst &Call) {
  IRBuilder<> Builder(&Call);
  Value *Memory = Call.getArgOperand(0);
  Builder.CreateAlignedStore(Call.getArgOperand(1), Memory, Align(1));
  Builder.CreateAlignedStore(Call.getArgOperand(2),
                             Builder.CreatePtrAdd(Memory, Builder.getInt64(8)), Align(1));
}

/// In one of Windows' funclets, a call of anything but an intrinsic must name the funclet's pad.
SmallVector<OperandBundleDef, 1> funcletBundle(CallInst &Call) {
  SmallVector<OperandBundleDef, 1> Bundles;
  Function &F = *Call.getFunction();
  if (F.hasPersonalityFn() && isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn()))) {
    ColorVector Funclets = colorEHFunclets(F).lookup(Call.getParent());
    if (!Funclets.empty())
      for (Instruction &I : *Funclets.front())
        if (isa<FuncletPadInst>(I))
          Bundles.emplace_back("funclet", std::vector<Value *>{&I});
  }
  return Bundles;
}

void lowerAdjustTrampoline(CallInst &Call, StringRef Helper) {
  FunctionCallee Callee = Call.getModule()->getOrInsertFunction(Helper, Call.getFunctionType());
  CallInst *Thunk =
      IRBuilder<>(&Call).CreateCall(Callee, {Call.getArgOperand(0)}, funcletBundle(Call));
  Thunk->setDoesNotThrow();
  Call.replaceAllUsesWith(Thunk);
}
} // namespace

/// Turns `llvm.init.trampoline` into stores, and `llvm.adjust.trampoline` into a call of `Helper`.
/// Returns whether the module had either.
extern "C" bool orcjit_shim_lower_trampolines(Module *M, Bytes Helper) {
  SmallVector<CallInst *> Calls;
  for (Function &F : *M)
    if (is_contained({Intrinsic::init_trampoline, Intrinsic::adjust_trampoline},
                     F.getIntrinsicID()))
      for (User *U : F.users())
        if (auto *Call = dyn_cast<CallInst>(U))
          Calls.push_back(Call);
  for (CallInst *Call : Calls) {
    if (Call->getIntrinsicID() == Intrinsic::init_trampoline)
      lowerInitTrampoline(*Call);
    else
      lowerAdjustTrampoline(*Call, Helper.str());
    Call->eraseFromParent();
  }
  return !Calls.empty();
}
