// Decodes a module's globals, and the constants that they hold.
#include "decoder.h"

#include "llvm/IR/Operator.h"
#include "llvm/Support/Endian.h"

namespace orcjit::decode {
using namespace llvm;

namespace {
/// Larger variables are left to LLVM, and to the limits that are checked on its behalf.
constexpr uint64_t LargestVariable = 1 << 28;

Binding bindingOf(const GlobalValue &G) {
  if (G.isDeclarationForLinker())
    return G.hasExternalWeakLinkage() ? Binding::WeakImport : Binding::Import;
  if (G.hasLocalLinkage() || !G.hasName())
    return Binding::Local;
  if (G.hasAppendingLinkage())
    return Binding::Appending;
  if (G.hasCommonLinkage())
    return Binding::Common;
  return G.isWeakForLinker() ? Binding::Weak : Binding::Strong;
}

/// A bound on a type's size that saturates, where LLVM's arithmetic would wrap around.
uint64_t sizeBound(const Type *T) {
  if (T->isArrayTy())
    return SaturatingMultiply(T->getArrayNumElements(), sizeBound(T->getArrayElementType()));
  if (T->isScalableTy() || T->isTargetExtTy() || T->isX86_AMXTy())
    return UINT64_MAX;
  uint64_t Size = T->isStructTy() ? 0 : 8 + T->getPrimitiveSizeInBits().getFixedValue() / 4;
  if (T->isStructTy())
    for (const Type *Field : T->subtypes())
      Size = SaturatingAdd(Size, sizeBound(Field));
  return Size;
}
} // namespace

uint64_t modestSize(const DataLayout &Layout, Type *T) {
  if (!T->isSized() || sizeBound(T) > 16 * LargestVariable)
    return UINT64_MAX;
  uint64_t Size = Layout.getTypeAllocSize(T);
  return Size <= LargestVariable ? Size : UINT64_MAX;
}

ModuleDecoder::ModuleDecoder(const Module &M, StringRef LayoutText)
    : Layout(M.getDataLayoutStr() == LayoutText ? M.getDataLayout() : DataLayout(LayoutText)) {
  Indices.reserve(M.size() + M.global_size());
  for (const GlobalValue &G : M.global_values()) {
    Indices[&G] = Values.size();
    Values.push_back(&G);
    auto *F = dyn_cast<Function>(&G);
    auto *Variable = dyn_cast<GlobalVariable>(&G);
    Global Out{};
    Out.Name = Bytes::of(G.getName());
    Out.Section = Bytes::of(F || Variable ? G.getSection() : "");
    Out.Kind = F                     ? GlobalKind::Function
               : Variable            ? GlobalKind::Variable
               : isa<GlobalAlias>(G) ? GlobalKind::Alias
                                     : GlobalKind::Ifunc;
    Out.Linkage = bindingOf(G);
    Out.IsHidden = G.hasHiddenVisibility();
    Out.IsThreadLocal = G.isThreadLocal();
    Out.Alignment = F ? F->getAlign().valueOrOne().value() : 1;
    if (F)
      Out.MustBeInlined =
          !F->isDeclaration() && !F->use_empty() && F->hasFnAttribute(Attribute::AlwaysInline);
    else if (!G.isDeclarationForLinker())
      Out.Size = modestSize(Layout, G.getValueType());
    if (Variable && Variable->hasInitializer() && Out.Size != UINT64_MAX) {
      Out.Alignment = Layout.getPreferredAlign(Variable).value();
      Out.IsConstant = Variable->isConstant();
    }
    const Comdat *Group = F || Variable ? G.getComdat() : nullptr;
    Out.HasComdat = Group;
    Out.HasPlainComdat =
        Group && Group->getSelectionKind() == Comdat::Any &&
        (G.hasLinkOnceODRLinkage() || G.hasWeakODRLinkage() || G.hasLocalLinkage());
    Globals.push_back(Out);
  }
}

bool ModuleDecoder::evaluate(const Constant *C, Sum &Out) const {
  Type *T = C->getType();
  if (T->isPointerTy() ? T->getPointerAddressSpace() >= 256
                       : !T->isIntegerTy() || T->getIntegerBitWidth() > 64)
    return false;
  if (isa<GlobalValue, BlockAddress>(C)) {
    Out.Plus = C;
    return true;
  }
  if (auto *Integer = dyn_cast<ConstantInt>(C)) {
    Out.Addend = Integer->getSExtValue();
    return true;
  }
  auto *Expression = dyn_cast<ConstantExpr>(C);
  if (!Expression)
    return isa<ConstantPointerNull, UndefValue>(C);
  const Constant *First = Expression->getOperand(0);
  if (!evaluate(First, Out))
    return false;
  switch (Expression->getOpcode()) {
  case llvm::Instruction::GetElementPtr: {
    APInt Offset(64, 0);
    bool IsConstant = cast<GEPOperator>(C)->accumulateConstantOffset(Layout, Offset);
    Out.Addend += Offset.getZExtValue();
    return IsConstant;
  }
  case llvm::Instruction::IntToPtr:
    // A narrower integer is zero-extended, which no sum of addresses can express.
    Out.Addend &= maskTrailingOnes<uint64_t>(First->getType()->getIntegerBitWidth());
    return First->getType()->isIntegerTy(64) || (!Out.Plus && !Out.Minus);
  case llvm::Instruction::PtrToInt:
  case llvm::Instruction::Trunc:
  case llvm::Instruction::AddrSpaceCast:
    return true;
  case llvm::Instruction::Add:
  case llvm::Instruction::Sub: {
    Sum Other;
    if (!evaluate(Expression->getOperand(1), Other))
      return false;
    if (Expression->getOpcode() == llvm::Instruction::Sub)
      Other = {Other.Minus, Other.Plus, -Other.Addend};
    if ((Out.Plus && Other.Plus) || (Out.Minus && Other.Minus))
      return false;
    Out = {Out.Plus ? Out.Plus : Other.Plus, Out.Minus ? Out.Minus : Other.Minus,
           Out.Addend + Other.Addend};
    return true;
  }
  default:
    return false;
  }
}

/// Records an address, or a 32-bit distance from the owner, as relative tables have.
bool ModuleDecoder::refer(const GlobalValue &Owner, const Constant *C, uint64_t Offset,
                          uint64_t Bits) {
  Sum Value;
  if (!evaluate(C, Value))
    return false;
  if (!Value.Plus) {
    Data.resize(std::max<uint64_t>(Data.size(), Offset + 8));
    support::endian::write64le(&Data[Offset], Value.Addend);
    return !Value.Minus && Bits == 64;
  }
  auto *Label = dyn_cast<BlockAddress>(Value.Plus);
  auto *Target = Label ? Label->getFunction() : cast<GlobalValue>(Value.Plus);
  bool IsRelative = Value.Minus == &Owner && Bits == 32 && !Target->isDeclarationForLinker();
  if (Target->isThreadLocal() || (!IsRelative && (Value.Minus || Bits != 64)))
    return false;
  if (Label && !LabelIndices.contains(Label->getBasicBlock()))
    for (auto [Index, B] : enumerate(*Label->getFunction()))
      LabelIndices[&B] = Index;
  Data.resize(std::max<uint64_t>(Data.size(), Offset + Bits / 8));
  References.push_back({Offset, int64_t(Value.Addend + (IsRelative ? Offset : 0)),
                        Indices.lookup(Target),
                        Label ? LabelIndices[Label->getBasicBlock()] : NoIndex, IsRelative});
  return true;
}

bool ModuleDecoder::write(const GlobalValue &Owner, const Constant *C, uint64_t Offset) {
  if (isa<UndefValue>(C) || C->isNullValue())
    return true;
  Type *T = C->getType();
  auto put = [&](const void *From, uint64_t Size) {
    Data.resize(std::max<uint64_t>(Data.size(), Offset + Size));
    memcpy(&Data[Offset], From, Size);
    return true;
  };
  if (auto *Sequence = dyn_cast<ConstantDataSequential>(C))
    return put(Sequence->getRawDataValues().data(), Sequence->getRawDataValues().size());
  if (T->isVectorTy() || T->isPPC_FP128Ty())
    return false;
  if (auto *Integer = dyn_cast<ConstantInt>(C))
    return Integer->getBitWidth() <= 128 &&
           put(Integer->getValue().getRawData(), Layout.getTypeStoreSize(T));
  if (auto *Float = dyn_cast<ConstantFP>(C))
    return put(Float->getValueAPF().bitcastToAPInt().getRawData(), Layout.getTypeStoreSize(T));
  if (!isa<ConstantAggregate>(C))
    return refer(Owner, C, Offset, Layout.getTypeSizeInBits(T));
  auto *Fields = T->isStructTy() ? Layout.getStructLayout(cast<StructType>(T)) : nullptr;
  uint64_t Stride = Fields ? 0 : Layout.getTypeAllocSize(T->getArrayElementType()).getFixedValue();
  for (unsigned Index = 0; Index < C->getNumOperands(); ++Index) {
    uint64_t Place = Fields ? Fields->getElementOffset(Index).getFixedValue() : Index * Stride;
    if (!write(Owner, cast<Constant>(C->getOperand(Index)), Offset + Place))
      return false;
  }
  return true;
}

bool ModuleDecoder::decodeContent(const GlobalValue &G) {
  Data.clear();
  References.clear();
  if (G.getAddressSpace() >= 256 || G.hasPartition())
    return false;
  if (auto *Variable = dyn_cast<GlobalVariable>(&G))
    return !Variable->hasAttributes() && !Variable->isTagged() &&
           write(G, Variable->getInitializer(), 0);
  if (auto *F = dyn_cast<Function>(&G)) {
    if (!F->hasPrologueData())
      return true;
    uint64_t Size = modestSize(Layout, F->getPrologueData()->getType());
    if (Size > 128)
      return false;
    Data.resize(Size);
    return write(G, F->getPrologueData(), 0);
  }
  // An alias has its aliasee, and an ifunc its resolver.
  return refer(G, cast<Constant>(G.getOperand(0)), 0, 64);
}

} // namespace orcjit::decode
