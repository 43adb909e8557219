// Lowers the intrinsics that ask whether a pointer belongs to a type. Only LTO's passes do that,
// and the code generator crashes on them.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {
bool isTypeTest(const Function &F) {
  return is_contained({Intrinsic::type_test, Intrinsic::public_type_test}, F.getIntrinsicID());
}

bool isCheckedLoad(const Function &F) {
  return is_contained({Intrinsic::type_checked_load, Intrinsic::type_checked_load_relative},
                      F.getIntrinsicID());
}

/// Whether the outcome of a test, or of a checked load's test, is more than a hint to the
/// optimiser. Blocks that were merged may pass hints through a `phi`.
bool decidesSomething(const User &Test) {
  SmallPtrSet<const User *, 8> Seen;
  SmallVector<const User *> Next{&Test};
  while (!Next.empty())
    for (const User *U : Next.pop_back_val()->users()) {
      auto *Field = dyn_cast<ExtractValueInst>(U);
      if (isa<AssumeInst>(U) || (Field && Field->getIndices()[0] == 0))
        continue;
      if (!Field && !isa<PHINode>(U))
        return true;
      if (Seen.insert(U).second)
        Next.push_back(U);
    }
  return false;
}

/// A relative entry counts from the table's address, as in `llvm.load.relative`. Before LLVM 21 it
/// counted from the entry's own, but frontends then only passed an offset of 0.
void lowerCheckedLoad(CallBase &Call) {
  IRBuilder<> Builder(&Call);
  Value *Table = Call.getArgOperand(0);
  Value *Entry = Builder.CreatePtrAdd(Table, Call.getArgOperand(1));
  Value *Target =
      Call.getIntrinsicID() == Intrinsic::type_checked_load
          ? Builder.CreateLoad(Call.getType()->getStructElementType(0), Entry)
          : Builder.CreatePtrAdd(Table, Builder.CreateLoad(Builder.getInt32Ty(), Entry));
  Value *Pair = Builder.CreateInsertValue(PoisonValue::get(Call.getType()), Target, 0);
  Call.replaceAllUsesWith(Builder.CreateInsertValue(Pair, Builder.getTrue(), 1));
}
} // namespace

/// Whether the code of a valid module acts on a type test, as control-flow integrity does.
extern "C" bool orcjit_shim_has_type_checks(const Module *M) {
  return any_of(*M, [](const Function &F) {
    return (isTypeTest(F) || isCheckedLoad(F)) &&
           any_of(F.users(), [](const User *U) { return decidesSomething(*U); });
  });
}

/// Makes each type test of a valid module true, and each checked load a plain one.
extern "C" void orcjit_shim_lower_type_tests(Module *M) {
  for (Function &F : make_early_inc_range(*M)) {
    if (!isTypeTest(F) && !isCheckedLoad(F))
      continue;
    for (User *U : make_early_inc_range(F.users())) {
      auto *Call = dyn_cast<CallInst>(U);
      if (!Call)
        continue;
      if (isTypeTest(F))
        Call->replaceAllUsesWith(ConstantInt::getTrue(M->getContext()));
      else
        lowerCheckedLoad(*Call);
      Call->eraseFromParent();
    }
  }
}
