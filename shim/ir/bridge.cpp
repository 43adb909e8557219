// Routes a call through memory, for a caller and a callee that pass vectors in different registers.
// src/prepare/vectors.rs says how that comes about, and picks the calls.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"

using namespace llvm;

namespace {
bool mayHoldVectors(const Type *T) { return T->isVectorTy() || T->isAggregateType(); }

/// Makes a function that does what `Call` does, compiled for the CPU of `Callee`. It takes the
/// address of each argument that may hold vectors, and last the address of such a result.
Function *makeBridge(CallBase &Call, const Function &Callee) {
  LLVMContext &Context = Call.getContext();
  IRBuilder<> B(Context);
  SmallVector<Type *> Parameters;
  for (Value *Argument : Call.args())
    Parameters.push_back(mayHoldVectors(Argument->getType()) ? B.getPtrTy() : Argument->getType());
  bool StoresResult = mayHoldVectors(Call.getType());
  if (StoresResult)
    Parameters.push_back(B.getPtrTy());

  auto *Signature =
      FunctionType::get(StoresResult ? B.getVoidTy() : Call.getType(), Parameters, false);
  Function *Bridge = Function::Create(Signature, GlobalValue::InternalLinkage,
                                      "orcjit.bridge." + Callee.getName(), Call.getModule());
  // The string attributes hold the CPU, its features, and how to probe the stack.
  for (Attribute A : Callee.getAttributes().getFnAttrs())
    if (A.isStringAttribute())
      Bridge->addFnAttr(A);
  Bridge->addFnAttr(Attribute::NoInline);
  Bridge->setUWTableKind(UWTableKind::Default);

  B.SetInsertPoint(BasicBlock::Create(Context, "", Bridge));
  SmallVector<Value *> Arguments;
  for (unsigned I = 0; I < Call.arg_size(); ++I) {
    Type *T = Call.getArgOperand(I)->getType();
    Value *Parameter = Bridge->getArg(I);
    Arguments.push_back(mayHoldVectors(T) ? B.CreateLoad(T, Parameter) : Parameter);
    if (Call.paramHasAttr(I, Attribute::SwiftError))
      Bridge->addParamAttr(I, Attribute::SwiftError);
  }
  CallInst *Inner = B.CreateCall(Call.getFunctionType(), Call.getCalledOperand(), Arguments);
  Inner->setCallingConv(Call.getCallingConv());
  Inner->setAttributes(Call.getAttributes());
  if (StoresResult)
    B.CreateStore(Inner, Bridge->getArg(Call.arg_size()));
  if (Signature->getReturnType()->isVoidTy())
    B.CreateRetVoid();
  else
    B.CreateRet(Inner);
  return Bridge;
}
} // namespace

/// Replaces `Call`, a `call` or `invoke` of `Callee` that is not `musttail`, and deletes it.
extern "C" void orcjit_shim_bridge_call(CallBase *Call, const Function *Callee) {
  Function *Bridge = makeBridge(*Call, *Callee);
  auto NewSlot = [&Entry = Call->getFunction()->getEntryBlock()](Type *T) {
    return IRBuilder<>(&Entry, Entry.begin()).CreateAlloca(T);
  };
  IRBuilder<> B(Call);
  SmallVector<Value *> Arguments(Call->args());
  for (Value *&Argument : Arguments)
    if (mayHoldVectors(Argument->getType())) {
      Value *Slot = NewSlot(Argument->getType());
      B.CreateStore(Argument, Slot);
      Argument = Slot;
    }
  Value *ResultSlot = mayHoldVectors(Call->getType()) ? NewSlot(Call->getType()) : nullptr;
  if (ResultSlot)
    Arguments.push_back(ResultSlot);

  SmallVector<OperandBundleDef> Bundles;
  Call->getOperandBundlesAsDefs(Bundles);
  CallBase *Outer;
  if (auto *Invoke = dyn_cast<InvokeInst>(Call)) {
    // The result is loaded in a block of its own, since the normal destination may have phis.
    BasicBlock *Normal = Invoke->getNormalDest();
    auto *Returned = BasicBlock::Create(B.getContext(), "", Call->getFunction(), Normal);
    Normal->replacePhiUsesWith(Call->getParent(), Returned);
    Outer = B.CreateInvoke(Bridge, Returned, Invoke->getUnwindDest(), Arguments, Bundles);
    B.SetInsertPoint(Returned);
    B.SetInsertPoint(B.CreateBr(Normal));
  } else {
    Outer = B.CreateCall(Bridge, Arguments, Bundles);
  }
  Outer->setAttributes(Bridge->getAttributes().removeFnAttributes(B.getContext()));
  Value *Result = Outer;
  if (ResultSlot)
    Result = B.CreateLoad(Call->getType(), ResultSlot);
  Call->replaceAllUsesWith(Result);
  Call->eraseFromParent();
}

/// Makes the indirect `Call`, which is not `musttail`, test whether its target is `Callee`, and go
/// through a bridge if so. `Call` stays, for all other targets.
extern "C" void orcjit_shim_bridge_indirect_call(CallBase *Call, Function *Callee) {
  if (isLegalToPromote(*Call, Callee))
    orcjit_shim_bridge_call(&promoteCallWithIfThenElse(*Call, Callee), Callee);
}
