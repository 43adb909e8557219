// Walks a module's instructions once, and picks out the few that Rust must look at. Asking about
// each through the C API takes ten times as long. src/ffi/survey.rs says what counts as ordinary.
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {
class Surveyor {
  static constexpr uint64_t MostScalars = 1 << 20, MostAlignment = 4096;
  SmallDenseMap<const Type *, uint64_t, 16> Counts;

  static bool isOrdinary(const Type *T) {
    if (T->isIntegerTy())
      return T->getIntegerBitWidth() <= 64;
    return T->isPointerTy() || T->isVoidTy() || T->isLabelTy() || T->isFloatTy() || T->isDoubleTy();
  }

  /// Counts the scalars in a type. One that is not ordinary counts as too many.
  uint64_t countScalars(const Type *T) {
    if (!T->isAggregateType())
      return isOrdinary(T) ? 1 : UINT64_MAX;
    if (uint64_t Known = Counts.lookup(T))
      return Known;
    uint64_t Count = 1;
    for (const Type *Part : T->subtypes())
      Count = SaturatingAdd(Count, countScalars(Part));
    if (T->isArrayTy())
      Count = SaturatingMultiply(Count, std::max<uint64_t>(T->getArrayNumElements(), 1));
    return Counts[T] = Count;
  }

  static bool isOrdinary(const CallBase &Call) {
    auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
    if (Callee &&
        (Callee->isIntrinsic() || Callee->getAttributes().hasAttrSomewhere(Attribute::ByVal)))
      return false;
    CallingConv::ID Convention = Call.getCallingConv();
    return (Convention == CallingConv::C || Convention == CallingConv::Fast) &&
           !Call.isInlineAsm() && !Call.getAttributes().hasAttrSomewhere(Attribute::ByVal);
  }

  bool hasOrdinaryOperation(const Instruction &I) {
    if (auto *Address = dyn_cast<GetElementPtrInst>(&I))
      return countScalars(Address->getSourceElementType()) <= MostScalars;
    if (auto *Slot = dyn_cast<AllocaInst>(&I))
      return !Slot->isArrayAllocation() && Slot->getAlign().value() <= MostAlignment &&
             countScalars(Slot->getAllocatedType()) <= MostScalars;
    if (isa<CallInst, InvokeInst>(I))
      return isOrdinary(cast<CallBase>(I));
    if (I.isTerminator())
      return !I.isSpecialTerminator();
    return isa<LoadInst, StoreInst, BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst,
               PHINode>(I);
  }

public:
  bool isOrdinary(const Instruction &I) {
    if (!isOrdinary(I.getType()) || !hasOrdinaryOperation(I))
      return false;
    for (const Value *Operand : I.operand_values())
      if (!isOrdinary(Operand->getType()) ||
          (isa<Constant>(Operand) && !isa<ConstantData, GlobalValue>(Operand)))
        return false;
    return !I.hasMetadataOtherThanDebugLoc() || !I.getMetadata(LLVMContext::MD_loop);
  }
};
} // namespace

/// Reports each instruction of a valid module that is not ordinary, in order, with its function.
/// It can remove `!tbaa` on the way, while the instruction's attachments are in the cache.
extern "C" void orcjit_shim_survey(Module *M, bool DiscardTBAA, void *Context,
                                   void (*OnUnusual)(void *, const Function *,
                                                     const Instruction *)) {
  Surveyor S;
  for (Function &F : *M)
    for (Instruction &I : instructions(F)) {
      if (DiscardTBAA && I.hasMetadataOtherThanDebugLoc())
        I.setMetadata(LLVMContext::MD_tbaa, nullptr);
      if (!S.isOrdinary(I))
        OnUnusual(Context, &F, &I);
    }
}
