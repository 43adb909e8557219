// Makes a label's address mean the same in a function's quick and optimised code.
//
// A direct-threaded interpreter stores its labels in its bytecode, and jumps to them in a later
// call, which may run the other tier's code. In such a function a label becomes the address of a
// byte in a variable that both tiers share, and each `indirectbr` becomes a `switch`.
#include "labels.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {
/// Follows the labels of one function through all that may hold them.
class LabelFlow {
  enum Content { Label, PointerToLabels };
  const Function &F;
  DenseSet<std::pair<const Value *, int>> Seen;
  SmallVector<std::pair<const Value *, Content>> Next;

  bool reach(const Value *V, Content C) {
    if (Seen.insert({V, C}).second)
      Next.push_back({V, C});
    return true;
  }

  bool holdsOnlyOurLabels(const Constant *C) const {
    if (auto *Address = dyn_cast<BlockAddress>(C))
      return Address->getFunction() == &F;
    return isa<ConstantData>(C) ||
           (isa<ConstantArray>(C) && all_of(C->operands(), [&](const Use &Element) {
              return holdsOnlyOurLabels(cast<Constant>(Element));
            }));
  }

  bool followLabel(const Use &U) {
    const User *By = U.getUser();
    if (isa<PHINode, SelectInst>(By))
      return reach(By, Label);
    // An array is examined once, and not for each of its labels.
    if (isa<ConstantArray>(By))
      return (Seen.contains({By, Label}) || holdsOnlyOurLabels(cast<Constant>(By))) &&
             reach(By, Label);
    if (auto *Table = dyn_cast<GlobalVariable>(By))
      return Table->hasLocalLinkage() && Table->isConstant() && !Table->isThreadLocal() &&
             !Table->hasSection() && reach(Table, PointerToLabels);
    if (auto *Store = dyn_cast<StoreInst>(By))
      return U.getOperandNo() == 0 && isa<AllocaInst>(Store->getPointerOperand()) &&
             reach(Store->getPointerOperand(), PointerToLabels);
    return isa<IndirectBrInst>(By);
  }

  bool followPointer(const Use &U) {
    const User *By = U.getUser();
    if (isa<GEPOperator>(By))
      return reach(By, PointerToLabels);
    if (isa<LoadInst>(By))
      return reach(By, Label);
    if (isa<StoreInst>(By))
      return U.getOperandNo() == StoreInst::getPointerOperandIndex();
    return isa<Instruction>(By) && cast<Instruction>(By)->isLifetimeStartOrEnd();
  }

public:
  explicit LabelFlow(const Function &F) : F(F) {}

  bool isConfined() {
    for (const BasicBlock &B : F)
      if (BlockAddress *Address = BlockAddress::lookup(&B))
        reach(Address, Label);
    while (!Next.empty()) {
      auto [V, C] = Next.pop_back_val();
      for (const Use &U : V->uses()) {
        auto *I = dyn_cast<Instruction>(U.getUser());
        if ((I && I->getFunction() != &F) || !(C == Label ? followLabel(U) : followPointer(U)))
          return false;
      }
    }
    return true;
  }
};

/// Whether `F` jumps to its labels, and only with `indirectbr`. Otherwise their addresses may have
/// to be those of code, for a backtrace or for assembly.
bool onlyBranchesToLabels(const Function &F) {
  for (const BasicBlock &B : F)
    if (BlockAddress *Address = BlockAddress::lookup(&B))
      for (const User *By : Address->users())
        if (auto *Call = dyn_cast<CallBase>(By); Call && Call->isInlineAsm())
          return false;
  return any_of(F, [](const BasicBlock &B) { return isa<IndirectBrInst>(B.getTerminator()); });
}

void replaceLabels(Function &F) {
  LLVMContext &Context = F.getContext();
  MapVector<BasicBlock *, uint64_t> Numbers;
  for (BasicBlock &B : F)
    if (B.hasAddressTaken())
      Numbers.insert({&B, Numbers.size()});
  IRBuilder<> Builder(Context);
  auto *Type = ArrayType::get(Builder.getInt8Ty(), Numbers.size());
  auto *Labels = new GlobalVariable(*F.getParent(), Type, false, GlobalValue::InternalLinkage,
                                    Constant::getNullValue(Type), F.getName() + ".labels", nullptr,
                                    GlobalValue::NotThreadLocal, F.getAddressSpace());
  for (auto [Block, Number] : Numbers) {
    BlockAddress *Address = BlockAddress::lookup(Block);
    Address->replaceAllUsesWith(Builder.CreateConstGEP1_64(Builder.getInt8Ty(), Labels, Number));
    Address->destroyConstant();
  }

  auto *Nowhere = BasicBlock::Create(Context, "", &F);
  new UnreachableInst(Context, Nowhere);
  for (BasicBlock &B : F) {
    auto *Branch = dyn_cast<IndirectBrInst>(B.getTerminator());
    if (!Branch)
      continue;
    Builder.SetInsertPoint(Branch);
    auto integer = [&](Value *V) { return Builder.CreatePtrToInt(V, Builder.getInt64Ty()); };
    Value *Address = integer(Branch->getAddress());
    auto *Switch = Builder.CreateSwitch(Builder.CreateSub(Address, integer(Labels)), Nowhere);
    SmallPtrSet<BasicBlock *, 16> Listed;
    for (BasicBlock *Target : successors(&B))
      if (Numbers.count(Target) && Listed.insert(Target).second)
        Switch->addCase(Builder.getInt64(Numbers[Target]), Target);
      else
        Target->removePredecessor(&B, /*KeepOneInputPHIs=*/true);
    Branch->eraseFromParent();
  }
}
} // namespace

bool orcjit::labelsAreConfined(const Function &F) { return LabelFlow(F).isConfined(); }

extern "C" void orcjit_shim_share_labels(Module *M) {
  for (Function &F : *M)
    if (!orcjit::labelsAreConfined(F) && onlyBranchesToLabels(F))
      replaceLabels(F);
}
