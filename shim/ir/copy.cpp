// Copies a module into another context. LLVM can only do that through bitcode, which takes a fifth
// of the time of compiling a small module. This file handles the common part of IR, and declines a
// module with anything else, which then goes through bitcode. tests/system/shortcuts.rs checks that
// both ways give the same result.
#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace {
/// Tells whether an instruction holds nothing of its context but what `Copier::retype` and
/// `Copier::relink` replace.
bool canCopy(const Instruction &I) {
  if (I.getDebugLoc() || I.hasDbgRecords())
    return false;
  if (isa<CallInst, InvokeInst>(I))
    return !cast<CallBase>(I).hasOperandBundles();
  if (I.isAtomic())
    return *getAtomicSyncScopeID(&I) <= SyncScope::System;
  if (I.isTerminator())
    return !I.isSpecialTerminator() || isa<ResumeInst>(I);
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, LoadInst, StoreInst,
             AllocaInst, GetElementPtrInst, PHINode, ExtractElementInst, InsertElementInst,
             ShuffleVectorInst, ExtractValueInst, InsertValueInst, FreezeInst, LandingPadInst>(I);
}

/// Instructions are only asked as they are copied, which saves a walk.
bool canCopy(const Module &M) {
  if (!M.alias_empty() || !M.ifunc_empty() || !M.getModuleInlineAsm().empty() ||
      !M.isMaterialized())
    return false;
  for (const GlobalVariable &V : M.globals())
    if (V.hasMetadata() || V.hasAttributes())
      return false;
  for (const Function &F : M) {
    // The bitcode reader upgrades the intrinsics that LLVM has retired, and a copy would not.
    bool Retired = F.isIntrinsic() && F.getIntrinsicID() == Intrinsic::not_intrinsic;
    if (Retired || F.hasMetadata() || F.hasGC() || F.hasPrefixData() || F.hasPrologueData())
      return false;
  }
  return true;
}

/// Maps types, values, attributes and metadata into the new context. On meeting something that it
/// cannot copy, it sets `Declined` and continues with a placeholder, so that every clone is still
/// detached from the source.
class Copier {
  LLVMContext &Context;
  bool DiscardsTBAA;
  DenseMap<const Type *, Type *> Types;
  DenseMap<const Value *, Value *> Values;
  /// The current function's values are kept apart, in a table small enough to stay in the cache.
  DenseMap<const Value *, Value *> Locals;
  /// Each operand that is null for now, with the instruction whose copy it is to get.
  SmallVector<std::pair<Use *, const Value *>> ForwardUses;
  DenseMap<const Metadata *, Metadata *> Nodes;
  DenseMap<AttributeList, AttributeList> Lists;
  SmallVector<StringRef, 0> KindNames;

  Type *make(Type *T) {
    SmallVector<Type *> Parts;
    for (Type *Part : T->subtypes())
      Parts.push_back(copy(Part));
    if (auto *S = dyn_cast<StructType>(T)) {
      if (S->isLiteral())
        return StructType::get(Context, Parts, S->isPacked());
      return S->isOpaque() ? StructType::create(Context, S->getName())
                           : StructType::create(Context, Parts, S->getName(), S->isPacked());
    }
    if (T->isIntegerTy())
      return IntegerType::get(Context, T->getIntegerBitWidth());
    if (T->isPointerTy())
      return PointerType::get(Context, T->getPointerAddressSpace());
    if (T->isArrayTy())
      return ArrayType::get(Parts[0], T->getArrayNumElements());
    if (T->isFunctionTy())
      return FunctionType::get(Parts[0], ArrayRef(Parts).drop_front(), T->isFunctionVarArg());
    if (auto *V = dyn_cast<VectorType>(T))
      return VectorType::get(Parts[0], V->getElementCount());
    if (Type *Primitive = Type::getPrimitiveType(Context, T->getTypeID()))
      return Primitive;
    Declined = true;
    return Type::getInt8Ty(Context);
  }

  Constant *make(const Constant *C) {
    Type *T = copy(C->getType());
    SmallVector<Constant *> Parts;
    if (isa<ConstantAggregate, ConstantExpr>(C))
      for (const Value *Part : C->operands())
        Parts.push_back(cast<Constant>(copy(Part)));
    if (Declined || isa<PoisonValue>(C))
      return PoisonValue::get(T);
    if (isa<UndefValue>(C))
      return UndefValue::get(T);
    if (auto *Integer = dyn_cast<ConstantInt>(C))
      return ConstantInt::get(T, Integer->getValue());
    if (auto *Float = dyn_cast<ConstantFP>(C))
      return ConstantFP::get(T, Float->getValueAPF());
    if (isa<ConstantAggregateZero, ConstantPointerNull>(C))
      return Constant::getNullValue(T);
    if (auto *Data = dyn_cast<ConstantDataSequential>(C)) {
      auto Raw = isa<ConstantDataArray>(C) ? ConstantDataArray::getRaw : ConstantDataVector::getRaw;
      return Raw(Data->getRawDataValues(), Data->getNumElements(), copy(Data->getElementType()));
    }
    if (isa<ConstantArray>(C))
      return ConstantArray::get(cast<ArrayType>(T), Parts);
    if (isa<ConstantStruct>(C))
      return ConstantStruct::get(cast<StructType>(T), Parts);
    if (isa<ConstantVector>(C))
      return ConstantVector::get(Parts);
    // The block is unknown if it is in a function that has yet to be copied.
    if (auto *Label = dyn_cast<BlockAddress>(C))
      if (Value *Block = Values.lookup(Label->getBasicBlock()))
        return BlockAddress::get(cast<BasicBlock>(Block));
    if (auto *Address = dyn_cast<GEPOperator>(C))
      return ConstantExpr::getGetElementPtr(copy(Address->getSourceElementType()), Parts[0],
                                            ArrayRef(Parts).drop_front(), Address->getNoWrapFlags(),
                                            Address->getInRange());
    if (auto *Expression = dyn_cast<ConstantExpr>(C); Expression && Expression->isCast())
      return ConstantExpr::getCast(Expression->getOpcode(), Parts[0], T);
    Declined = true;
    return PoisonValue::get(T);
  }

  Attribute copy(Attribute A) {
    if (A.isStringAttribute())
      return Attribute::get(Context, A.getKindAsString(), A.getValueAsString());
    if (A.isTypeAttribute())
      return Attribute::get(Context, A.getKindAsEnum(), copy(A.getValueAsType()));
    if (A.isConstantRangeAttribute())
      return Attribute::get(Context, A.getKindAsEnum(), A.getValueAsConstantRange());
    if (A.isIntAttribute())
      return Attribute::get(Context, A.getKindAsEnum(), A.getValueAsInt());
    Declined |= !A.isEnumAttribute();
    return Attribute::get(Context, Declined ? Attribute::NoUndef : A.getKindAsEnum());
  }

  /// Replaces the types and attributes of `To`, a clone of `From`, with those of the new context.
  void retype(const Instruction &From, Instruction &To) {
    To.mutateType(copy(From.getType()));
    if (auto *Call = dyn_cast<CallBase>(&To)) {
      Call->mutateFunctionType(cast<FunctionType>(copy(Call->getFunctionType())));
      Call->setAttributes(copy(Call->getAttributes()));
    } else if (auto *Address = dyn_cast<GetElementPtrInst>(&To)) {
      Address->setSourceElementType(copy(Address->getSourceElementType()));
      Address->setResultElementType(copy(Address->getResultElementType()));
    } else if (auto *Slot = dyn_cast<AllocaInst>(&To)) {
      Slot->setAllocatedType(copy(Slot->getAllocatedType()));
    } else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&To); Shuffle && !Declined) {
      Shuffle->setShuffleMask(cast<ShuffleVectorInst>(From).getShuffleMask());
    }
  }

  /// The copy of an operand, or null if it is an instruction that has yet to be copied.
  Value *copyOperand(const Value *V) {
    return isa<Instruction, BasicBlock, Argument>(V) ? Locals.lookup(V) : copy(V);
  }

  /// Makes an instruction like `From`, of the new context but for its operands. Loads and stores
  /// have nearly all of a module's attachments, which `clone` would enter in the source's context.
  Instruction *createLike(const Instruction &From) {
    auto placeholder = [&](unsigned Index) {
      const Value *Operand = From.getOperand(Index);
      Value *Copy = copyOperand(Operand);
      return Copy && !Declined ? Copy : PoisonValue::get(copy(Operand->getType()));
    };
    if (auto *Load = dyn_cast<LoadInst>(&From); Load && Load->isSimple())
      return new LoadInst(copy(Load->getType()), placeholder(0), "", false, Load->getAlign());
    if (auto *Store = dyn_cast<StoreInst>(&From); Store && Store->isSimple())
      return new StoreInst(placeholder(0), placeholder(1), false, Store->getAlign());
    Instruction *Clone = From.clone();
    // A clone's attachments are in a table of the source's context, so they must go before its type
    // moves it to the new one.
    if (Clone->hasMetadata())
      Clone->eraseMetadataIf([](unsigned, MDNode *) { return true; });
    retype(From, *Clone);
    return Clone;
  }

  /// Replaces the operands of `To` with the copies of those of `From`, and attaches metadata.
  void relink(const Instruction &From, Instruction &To) {
    for (auto [Old, New] : zip(From.operands(), To.operands())) {
      Value *Copy = copyOperand(Old);
      if (!Copy)
        ForwardUses.push_back({&New, Old});
      if (New != Copy)
        New.set(Copy);
    }
    if (auto *Phi = dyn_cast<PHINode>(&To))
      for (unsigned Index = 0; Index < Phi->getNumIncomingValues(); ++Index)
        Phi->setIncomingBlock(Index, cast<BasicBlock>(Locals.lookup(Phi->getIncomingBlock(Index))));
    if (auto *Switch = dyn_cast<SwitchInst>(&From))
      for (auto Case : Switch->cases())
        (cast<SwitchInst>(To).case_begin() + Case.getCaseIndex())
            ->setValue(ConstantInt::get(Context, Case.getCaseValue()->getValue()));

    if (!From.hasMetadata())
      return;
    SmallVector<std::pair<unsigned, MDNode *>> Attached;
    From.getAllMetadata(Attached);
    if (KindNames.empty())
      From.getContext().getMDKindNames(KindNames);
    for (auto [Kind, Node] : Attached)
      if (!DiscardsTBAA || Kind != LLVMContext::MD_tbaa)
        if (Metadata *Copy = copy(Node); !Declined)
          To.setMetadata(KindNames[Kind], cast<MDNode>(Copy));
  }

public:
  bool Declined = false;

  Copier(LLVMContext &Context, bool DiscardsTBAA) : Context(Context), DiscardsTBAA(DiscardsTBAA) {}

  void record(const Value &From, Value *To) { Values[&From] = To; }

  Type *copy(Type *T) {
    if (Type *Known = Types.lookup(T))
      return Known;
    Type *Made = make(T);
    return Types[T] = Made;
  }

  Value *copy(const Value *V) {
    if (Value *Known = Values.lookup(V))
      return Known;
    if (auto *Code = dyn_cast<InlineAsm>(V)) {
      auto *Signature = cast<FunctionType>(copy(Code->getFunctionType()));
      if (!Declined)
        return InlineAsm::get(Signature, Code->getAsmString(), Code->getConstraintString(),
                              Code->hasSideEffects(), Code->isAlignStack(), Code->getDialect(),
                              Code->canThrow());
    }
    Declined |= !isa<Constant>(V);
    Value *Made = Declined ? PoisonValue::get(Type::getInt8Ty(Context)) : make(cast<Constant>(V));
    return Values[V] = Made;
  }

  AttributeList copy(AttributeList List) {
    auto [Known, IsNew] = Lists.try_emplace(List);
    if (IsNew)
      for (unsigned Index : List.indexes()) {
        AttrBuilder Builder(Context);
        for (Attribute A : List.getAttributes(Index))
          Builder.addAttribute(copy(A));
        Known->second = Known->second.addAttributesAtIndex(Context, Index, Builder);
      }
    return Known->second;
  }

  Metadata *copy(const Metadata *From) {
    if (!From || Declined)
      return nullptr;
    if (auto *Text = dyn_cast<MDString>(From))
      return MDString::get(Context, Text->getString());
    if (auto *Wrapped = dyn_cast<ConstantAsMetadata>(From))
      return ValueAsMetadata::get(copy(Wrapped->getValue()));
    auto *Tuple = dyn_cast<MDTuple>(From);
    if (auto [Known, IsNew] = Nodes.try_emplace(From); !IsNew || !Tuple) {
      // The entry is still null if this is no tuple, or is in a cycle that has no distinct node.
      Declined |= !Known->second;
      return Known->second;
    }
    SmallVector<Metadata *> Parts(Tuple->getNumOperands());
    MDNode *Distinct = Tuple->isDistinct() ? MDTuple::getDistinct(Context, Parts) : nullptr;
    Nodes[From] = Distinct;
    for (unsigned Index = 0; Index < Parts.size(); ++Index) {
      Parts[Index] = copy(Tuple->getOperand(Index).get());
      if (Distinct)
        Distinct->replaceOperandWith(Index, Parts[Index]);
    }
    return Nodes[From] = Distinct ? Distinct : MDTuple::get(Context, Parts);
  }

  /// Copies the instructions of `From`. A clone starts out as a user of the source's values, and
  /// `relink` ends that at once, even if the copy is declined.
  void copyBody(const Function &From, Function &To) {
    Locals.clear();
    for (auto [Old, New] : zip(From.args(), To.args()))
      Locals[&Old] = &New;
    for (const BasicBlock &Block : From) {
      Value *New = Locals[&Block] = BasicBlock::Create(Context, "", &To);
      if (Block.hasAddressTaken())
        record(Block, New);
    }
    for (auto [Block, NewBlock] : zip(From, To))
      for (const Instruction &I : Block) {
        Declined |= !canCopy(I);
        if (Declined)
          return;
        Instruction *New = createLike(I);
        New->insertInto(&NewBlock, NewBlock.end());
        relink(I, *New);
        if (!I.use_empty())
          Locals[&I] = New;
      }
    for (auto [Operand, Original] : ForwardUses)
      Operand->set(Locals.lookup(Original));
    ForwardUses.clear();
  }
};

void copyComdat(const GlobalObject &From, GlobalObject &To) {
  if (const Comdat *Old = From.getComdat()) {
    To.setComdat(To.getParent()->getOrInsertComdat(Old->getName()));
    To.getComdat()->setSelectionKind(Old->getSelectionKind());
  }
}
} // namespace

/// Copies a valid module, without its data layout, into `Context`. Returns null if it declines.
/// `Verified::copy_into` in src/ffi/reader.rs says how this touches the context of `From`.
extern "C" Module *orcjit_shim_copy(const Module *From, LLVMContext *Context, bool DiscardTBAA) {
  if (!canCopy(*From))
    return nullptr;
  auto To = std::make_unique<Module>("", *Context);
  To->setSourceFileName(From->getSourceFileName());
  To->setTargetTriple(From->getTargetTriple());
  Copier C(*Context, DiscardTBAA);
  for (const GlobalVariable &V : From->globals()) {
    auto *New =
        new GlobalVariable(*To, C.copy(V.getValueType()), V.isConstant(), V.getLinkage(), nullptr,
                           V.getName(), nullptr, V.getThreadLocalMode(), V.getAddressSpace());
    New->copyAttributesFrom(&V);
    copyComdat(V, *New);
    C.record(V, New);
  }
  for (const Function &F : *From) {
    auto *Signature = cast<FunctionType>(C.copy(F.getFunctionType()));
    if (C.Declined)
      return nullptr;
    Function *New =
        Function::Create(Signature, F.getLinkage(), F.getAddressSpace(), F.getName(), To.get());
    New->copyAttributesFrom(&F);
    // That took the source's personality too.
    New->setPersonalityFn(nullptr);
    copyComdat(F, *New);
    New->setAttributes(C.copy(F.getAttributes()));
    C.record(F, New);
  }
  for (auto [Old, New] : zip(*From, *To)) {
    if (Old.hasPersonalityFn())
      New.setPersonalityFn(cast<Constant>(C.copy(Old.getPersonalityFn())));
    if (!C.Declined)
      C.copyBody(Old, New);
  }
  // An initializer may hold a `blockaddress`, so these come after the bodies.
  for (auto [Old, New] : zip(From->globals(), To->globals()))
    if (Value *Initial = Old.hasInitializer() ? C.copy(Old.getInitializer()) : nullptr;
        Initial && !C.Declined)
      New.setInitializer(cast<Constant>(Initial));
  for (const NamedMDNode &List : From->named_metadata()) {
    NamedMDNode *NewList = To->getOrInsertNamedMetadata(List.getName());
    for (const MDNode *Node : List.operands())
      if (Metadata *Copy = C.copy(Node); !C.Declined)
        NewList->addOperand(cast<MDNode>(Copy));
  }
  return C.Declined ? nullptr : To.release();
}
