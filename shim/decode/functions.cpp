// Decodes a function's body. Aggregates and wide integers are taken apart here, so that each
// operand is one scalar of at most 64 bits.
#include "decoder.h"

#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"

#include <deque>

namespace orcjit::decode {
using namespace llvm;

class FunctionDecoder {
  static constexpr size_t MostParts = 64;
  /// Marks the entries of `Numbers` that are indices of slots.
  static constexpr uint32_t IsSlot = 1u << 31;

  ModuleDecoder &M;
  const Function *F = nullptr;
  /// Null while the function's signature is decoded.
  const llvm::Instruction *Current = nullptr;
  Reason Refusal = Reason::None;

  std::vector<Operand> Operands;
  std::vector<Instruction> Instructions;
  std::vector<Block> Blocks;
  std::vector<Incoming> Incomings;
  std::vector<Slot> Slots;
  uint32_t ValueCount = 0;
  bool CallsSetjmp = false, HasPads = false;

  /// The index of each block, and the number of each value's first part.
  DenseMap<const Value *, uint32_t> Numbers;
  /// Most values are only used by the next instruction, and never enter `Numbers`.
  const Value *Previous = nullptr;
  uint32_t PreviousNumber = 0;
  /// How many values have been used, and have yet to be defined.
  uint32_t ForwardUses = 0;

  /// These are kept for the whole module.
  std::deque<SmallVector<Part, 2>> Shapes;
  DenseMap<Type *, ArrayRef<Part>> PartsByType;
  DenseMap<Type *, uint64_t> Sizes;
  DenseMap<AttributeSet, std::optional<uint8_t>> Passings;
  DenseMap<AttributeSet, bool> Ignorable, IgnorableByCallers;

  void refuse(Reason Why) {
    if (Refusal == Reason::None)
      Refusal = Why;
  }

  static bool isScalar(const Type *T, Part &Out) {
    switch (T->getTypeID()) {
    case Type::IntegerTyID:
      Out = {uint8_t(T->getIntegerBitWidth()), 0, 0};
      return T->getIntegerBitWidth() <= 64;
    case Type::PointerTyID:
      // x86's segments and 32-bit pointers start at 256.
      Out = {64, 0, 0};
      return cast<PointerType>(T)->getAddressSpace() < 256;
    case Type::FloatTyID:
    case Type::DoubleTyID:
      Out = {uint8_t(T->isFloatTy() ? 32 : 64), Float, 0};
      return true;
    default:
      return false;
    }
  }

  uint64_t sizeOf(Type *T) {
    auto [Known, IsNew] = Sizes.try_emplace(T);
    if (IsNew)
      Known->second = modestSize(M.Layout, T);
    if (Known->second != UINT64_MAX)
      return Known->second;
    refuse(Reason::Size);
    return 0;
  }

  void flatten(Type *T, uint32_t Offset, SmallVectorImpl<Part> &Out) {
    if (Part P; isScalar(T, P)) {
      Out.push_back({P.Bits, P.Flags, Offset});
    } else if (T->isIntegerTy() && T->getIntegerBitWidth() <= 128) {
      Out.append({{64, LowHalf, Offset}, {uint8_t(T->getIntegerBitWidth() - 64), 0, Offset + 8}});
    } else if (auto *Vector = dyn_cast<FixedVectorType>(T);
               Vector && Vector->getNumElements() == 2 && Vector->getElementType()->isFloatTy()) {
      // That is how clang passes two `float`s of a struct on x86-64.
      Out.push_back({64, Float, Offset, true});
    } else if (!T->isAggregateType() || !T->isSized()) {
      refuse(Reason::Type);
    } else if (sizeOf(T) > 16 * MostParts || elementCount(T) > MostParts) {
      refuse(Reason::Size);
    } else {
      for (unsigned Index = 0; Index < elementCount(T) && Refusal == Reason::None; ++Index) {
        auto *Struct = dyn_cast<StructType>(T);
        uint64_t Place = Struct ? M.Layout.getStructLayout(Struct)->getElementOffset(Index)
                                : Index * sizeOf(T->getArrayElementType());
        flatten(elementType(T, Index), Offset + Place, Out);
      }
    }
    if (Out.size() > MostParts)
      refuse(Reason::Size);
  }

  static uint64_t elementCount(const Type *T) {
    return T->isArrayTy() ? T->getArrayNumElements() : T->getStructNumElements();
  }
  static Type *elementType(const Type *T, unsigned Index) {
    return T->getContainedType(T->isArrayTy() ? 0 : Index);
  }

  static bool onlyMoves(const llvm::Instruction &I) {
    if (auto *Call = dyn_cast<CallBase>(&I))
      return !Call->getCalledFunction() || !Call->getCalledFunction()->isIntrinsic();
    return isa<LoadInst, StoreInst, PHINode, ExtractValueInst, InsertValueInst, ReturnInst>(I);
  }

  /// A type that is refused has no parts.
  ArrayRef<Part> partsOf(Type *T) {
    if (T->isVoidTy())
      return {};
    auto Known = PartsByType.find(T);
    if (Known == PartsByType.end()) {
      SmallVector<Part, 2> Parts;
      flatten(T, 0, Parts);
      if (Refusal != Reason::None)
        return {};
      Known = PartsByType.try_emplace(T, Shapes.emplace_back(std::move(Parts))).first;
    }
    if (Current && any_of(Known->second, std::mem_fn(&Part::IsPair)) && !onlyMoves(*Current)) {
      refuse(Reason::Type);
      return {};
    }
    return Known->second;
  }

  /// Where the element at `Path` starts among the parts of `T`.
  size_t firstPart(Type *T, ArrayRef<unsigned> Path) {
    size_t First = 0;
    for (unsigned Step : Path) {
      for (unsigned Index = 0; Index < Step && Refusal == Reason::None; ++Index)
        First += partsOf(elementType(T, Index)).size();
      T = elementType(T, Step);
    }
    return First;
  }

  void push(OperandKind Kind, Part P, uint32_t Index, int64_t Integer = 0) {
    Operands.push_back({Kind, P.Bits, P.Flags, 0, Index, Integer});
  }
  void pushInteger(int64_t Integer, uint32_t Index = 0) {
    push(OperandKind::Integer, {64, 0, 0}, Index, Integer);
  }
  void pushBlock(const BasicBlock *B) { push(OperandKind::Block, {64, 0, 0}, Numbers.lookup(B)); }

  void pushNumbered(Type *T, uint32_t Number) {
    if (Part P; isScalar(T, P))
      return push(OperandKind::Value, P, Number);
    for (Part P : partsOf(T))
      push(OperandKind::Value, P, Number++);
  }

  uint32_t newNumber(Type *T) {
    Part P;
    return std::exchange(ValueCount, ValueCount + (isScalar(T, P) ? 1 : partsOf(T).size()));
  }

  void pushScalarConstant(const Constant *C, Part P) {
    if (auto *Integer = dyn_cast<ConstantInt>(C))
      return push(OperandKind::Integer, P, 0, Integer->getSExtValue());
    if (auto *Number = dyn_cast<ConstantFP>(C))
      return push(OperandKind::Integer, P, 0,
                  Number->getValueAPF().bitcastToAPInt().getZExtValue());
    Sum Value;
    if (!isa<UndefValue>(C) && (!M.evaluate(C, Value) || Value.Minus))
      refuse(Reason::Constant);
    if (auto *G = dyn_cast_or_null<GlobalValue>(Value.Plus))
      return push(OperandKind::Global, P, M.Indices.lookup(G), Value.Addend);
    auto *Label = cast_or_null<BlockAddress>(Value.Plus);
    if (!Label)
      return push(OperandKind::Integer, P, 0, Value.Addend);
    if (Label->getFunction() != F || Value.Addend)
      refuse(Reason::Constant);
    push(OperandKind::Block, P, Numbers.lookup(Label->getBasicBlock()));
  }

  void pushConstant(const Constant *C) {
    if (Part P; isScalar(C->getType(), P))
      return pushScalarConstant(C, P);
    ArrayRef<Part> Parts = partsOf(C->getType());
    if (Parts.empty())
      return;
    if (isa<ConstantArray, ConstantStruct>(C)) {
      for (const Value *Element : C->operands())
        pushConstant(cast<Constant>(Element));
      return;
    }
    auto *Integer = dyn_cast<ConstantInt>(C);
    auto *Array = dyn_cast<ConstantDataSequential>(C);
    if (!Integer && !Array && !isa<UndefValue, ConstantAggregateZero>(C))
      refuse(Reason::Constant);
    for (auto [Index, P] : enumerate(Parts)) {
      uint64_t Word = Integer ? Integer->getValue().getRawData()[Index] : 0;
      if (Array)
        memcpy(&Word, Array->getRawDataValues().data() + P.Offset, P.Bits / 8);
      push(OperandKind::Integer, P, 0, Word);
    }
  }

  void pushValue(const Value *V) {
    if (V == Previous)
      return pushNumbered(V->getType(), PreviousNumber);
    if (auto *C = dyn_cast<Constant>(V))
      return pushConstant(C);
    if (!isa<llvm::Instruction, Argument>(V))
      return refuse(isa<InlineAsm>(V) ? Reason::Assembly : Reason::Intrinsic);
    auto [Known, IsNew] = Numbers.try_emplace(V);
    if (IsNew) {
      ++ForwardUses;
      Known->second = newNumber(V->getType());
    }
    if (!(Known->second & IsSlot))
      return pushNumbered(V->getType(), Known->second);
    Slots[Known->second & ~IsSlot].IsScalar = false;
    push(OperandKind::Slot, {64, 0, 0}, Known->second & ~IsSlot);
  }

  /// The address of a load or a store, which leaves a slot scalar if it accesses just that scalar.
  Operand addressOperand(const Value *Address, const Type *Accessed, bool IsSimple) {
    Part P;
    if (IsSimple && isa<AllocaInst>(Address) && isScalar(Accessed, P))
      if (uint32_t Number = Numbers.lookup(Address); Number & IsSlot) {
        Slot &S = Slots[Number & ~IsSlot];
        S.IsScalar &= S.Bits == P.Bits && S.IsFloat == (P.Flags == Float);
        return {OperandKind::Slot, 64, 0, 0, Number & ~IsSlot, 0};
      }
    size_t First = Operands.size();
    pushValue(Address);
    Operand Found = Operands.size() > First ? Operands[First] : Operand{};
    Operands.resize(First);
    return Found;
  }

  /// Numbers an instruction's result. It becomes `Previous` once the operands have been read.
  uint32_t define(const llvm::Instruction &I) {
    if (ForwardUses)
      if (auto Known = Numbers.find(&I); Known != Numbers.end())
        return --ForwardUses, Known->second;
    uint32_t Number = newNumber(I.getType());
    if (!I.use_empty() && !feedsNext(I))
      Numbers[&I] = Number;
    return Number;
  }

  static bool feedsNext(const llvm::Instruction &I) {
    return I.hasOneUse() && *I.user_begin() == I.getNextNode() && !isa<PHINode>(I.getNextNode());
  }

  /// Ends an instruction whose results and operands start at `First`.
  Instruction &finish(Opcode Op, size_t First, size_t Results) {
    return Instructions.emplace_back(Instruction{Op, 0, uint8_t(Results), false, uint32_t(First),
                                                 uint32_t(Operands.size() - First), 0});
  }

  /// Starts an instruction with its results, and returns how many those are.
  size_t pushResults(const llvm::Instruction &I, uint32_t Number) {
    size_t First = Operands.size();
    pushNumbered(I.getType(), Number);
    return Operands.size() - First;
  }

  Instruction &plain(Opcode Op, const llvm::Instruction &I, uint32_t Number) {
    size_t First = Operands.size(), Results = pushResults(I, Number);
    for (const Value *V : I.operand_values())
      pushValue(V);
    return finish(Op, First, Results);
  }

  Order orderOf(AtomicOrdering Ordering, Type *T, Align Alignment) {
    Part P;
    if (Ordering != AtomicOrdering::NotAtomic &&
        (!isScalar(T, P) || P.Bits < 8 || !isPowerOf2_32(P.Bits) || Alignment.value() * 8 < P.Bits))
      refuse(Reason::Instruction);
    if (Ordering == AtomicOrdering::SequentiallyConsistent)
      return Order::Sequential;
    return isStrongerThanMonotonic(Ordering) ? Order::AcquireRelease : Order::Plain;
  }

  /// A load or a store has its value's parts, then the address, and then an offset for each part
  /// unless there is only one.
  template <typename Access> void access(const Access &I, const Value *Stored, uint32_t Number) {
    size_t First = Operands.size();
    Type *T = Stored ? Stored->getType() : I.getType();
    Stored ? pushValue(Stored) : pushNumbered(T, Number);
    size_t Count = Operands.size() - First;
    Operands.push_back(addressOperand(I.getPointerOperand(), T, I.isSimple()));
    if (Count > 1)
      for (Part P : partsOf(T))
        pushInteger(P.Offset);
    Instruction &Made = finish(Stored ? Opcode::Store : Opcode::Load, First, Stored ? 0 : Count);
    Made.Integer = Count;
    if (I.isAtomic())
      Made.Detail = uint8_t(orderOf(I.getOrdering(), T, I.getAlign()));
  }

  void offset(const GetElementPtrInst &I, uint32_t Number) {
    size_t First = Operands.size(), Results = pushResults(I, Number);
    pushValue(I.getPointerOperand());
    uint64_t Constant = 0;
    sizeOf(I.getSourceElementType());
    for (auto Step = gep_type_begin(I); Step != gep_type_end(I) && Refusal == Reason::None;
         ++Step) {
      auto *Known = dyn_cast<ConstantInt>(Step.getOperand());
      if (StructType *Struct = Step.getStructTypeOrNull()) {
        Constant += M.Layout.getStructLayout(Struct)->getElementOffset(Known->getZExtValue());
        continue;
      }
      if (Step.isVector() || Step.getOperand()->getType()->getIntegerBitWidth() > 64)
        return refuse(Reason::Type);
      uint64_t Stride = sizeOf(Step.getIndexedType());
      if (Known) {
        Constant += Stride * Known->getSExtValue();
      } else {
        pushValue(Step.getOperand());
        pushInteger(Stride);
      }
    }
    finish(Opcode::Offset, First, Results).Integer = Constant;
  }

  /// Returns whether the `alloca` has become a slot.
  bool allocateSlot(const AllocaInst &I) {
    uint64_t Size = sizeOf(I.getAllocatedType());
    if (I.getAlign() > 4096 || I.getAddressSpace() || I.isSwiftError() || I.isUsedWithInAlloca())
      refuse(Reason::Instruction);
    auto *Count = dyn_cast<ConstantInt>(I.getArraySize());
    if (!Count || !Blocks.empty())
      return false;
    if (Count->getValue().getActiveBits() > 28)
      refuse(Reason::Size);
    Part P{};
    bool IsScalar = Count->isOne() && isScalar(I.getAllocatedType(), P);
    Numbers[&I] = IsSlot | Slots.size();
    Slots.push_back({Size * Count->getLimitedValue(), uint32_t(I.getAlign().value()), P.Bits,
                     P.Flags == Float, IsScalar});
    return true;
  }

  /// Marks the operands from `First` on as one argument or result.
  void pass(size_t First, Type *T, AttributeSet Attributes, uint8_t Flags = 0) {
    if (Attributes.hasAttributes()) {
      auto [Known, IsNew] = Passings.try_emplace(Attributes);
      if (IsNew)
        Known->second = passingOf(Attributes);
      if (!Known->second)
        refuse(Reason::Attribute);
      Flags |= Known->second.value_or(0);
    }
    MutableArrayRef<Operand> Parts = MutableArrayRef(Operands).drop_front(First);
    for (Operand &P : Parts) {
      // LLVM's rules for these differ between its instruction selectors.
      if (T->isAggregateType() && (P.Flags & LowHalf || (T->isArrayTy() && !isUniform(T))))
        refuse(Reason::Convention);
      P.Flags |= Flags;
      P.ArrayLength = T->isStructTy();
    }
    // A pair is passed as a `double` is only in a register, and on Windows not at all.
    if (T->isVectorTy() || T->isAggregateType())
      for (auto [Passed, P] : zip(Parts, partsOf(T)))
        Passed.Flags |= P.IsPair ? StackAligned : 0;
    if (T->isArrayTy() && !Parts.empty())
      Parts[0].ArrayLength = Parts.size();
    if (Flags & ByValue) {
      // LLVM guesses an alignment that is not given, and its guess depends on the target.
      Type *Copied = Attributes.getByValType();
      uint64_t Size = sizeOf(Copied);
      MaybeAlign Given = Attributes.getAlignment();
      if (Flags & StackAligned || (!Given && Size && M.Layout.getABITypeAlign(Copied) > 8))
        refuse(Reason::Convention);
      pushInteger(Size, std::min<uint64_t>(Given.valueOrOne().value(), 4096));
    }
  }

  static bool isUniform(const Type *Array) {
    return !Array->getArrayElementType()->isAggregateType();
  }

  void checkConvention(CallingConv::ID Convention) {
    if (Convention != CallingConv::C && Convention != CallingConv::Fast)
      refuse(Reason::Convention);
  }

  void checkAttributes(AttributeSet Attributes, DenseMap<AttributeSet, bool> &Verdicts,
                       bool (*IsHarmless)(Attribute)) {
    if (!Attributes.hasAttributes())
      return;
    auto [Known, IsNew] = Verdicts.try_emplace(Attributes);
    if (IsNew)
      Known->second = all_of(Attributes, IsHarmless);
    if (!Known->second)
      refuse(Reason::Attribute);
  }

  /// A call takes the attributes that it lacks from its callee, if their types agree.
  static AttributeSet merged(LLVMContext &Context, AttributeSet Own, AttributeSet Callees) {
    if (!Callees.hasAttributes() || Own == Callees)
      return Own;
    for (auto Kind :
         {Attribute::SExt, Attribute::ZExt, Attribute::ByVal, Attribute::StructRet,
          Attribute::InReg, Attribute::Nest, Attribute::SwiftSelf, Attribute::SwiftError,
          Attribute::SwiftAsync, Attribute::InAlloca, Attribute::Preallocated})
      if (Callees.hasAttribute(Kind) && !Own.hasAttribute(Kind))
        return Callees.addAttributes(Context, Own);
    return Own;
  }

  /// Whether a call's result, if it has one, is returned at once and as it is.
  bool isInTailPosition(const CallInst &Call) {
    auto *Return = dyn_cast<ReturnInst>(Call.getNextNode());
    if (!Return || F->getFnAttribute("disable-tail-calls").getValueAsString() == "true")
      return false;
    auto extendsAlike = [&](Attribute::AttrKind Kind) {
      return F->hasRetAttribute(Kind) == Call.hasRetAttr(Kind);
    };
    // We zero-extend every `i1` result, which the callee may not.
    return !Return->getReturnValue() ||
           (Return->getReturnValue() == &Call && extendsAlike(Attribute::SExt) &&
            extendsAlike(Attribute::ZExt) &&
            (!Call.getType()->isIntegerTy(1) || Call.hasRetAttr(Attribute::ZExt) ||
             Call.isMustTailCall()));
  }

  void call(const CallBase &Call, uint32_t Number) {
    const Function *Callee = Call.getCalledFunction();
    size_t First = Operands.size(), Results = pushResults(Call, Number);
    if (Call.hasOperandBundles())
      refuse(Reason::Instruction);
    AttributeList Own = Call.getAttributes();
    checkAttributes(Own.getFnAttrs(), Ignorable, isIgnorable);
    if (Callee && Callee->isIntrinsic()) {
      if (Callee->getIntrinsicID() == Intrinsic::not_intrinsic || !isa<CallInst>(Call) ||
          Call.isMustTailCall())
        refuse(Reason::Intrinsic);
      for (const Value *Argument : Call.args())
        pushValue(Argument);
      finish(Opcode::Intrinsic, First, Results).Integer = M.Indices.lookup(Callee);
      return;
    }
    checkConvention(Call.getCallingConv());
    AttributeList Callees = Callee ? Callee->getAttributes() : AttributeList();
    checkAttributes(Callees.getFnAttrs(), IgnorableByCallers, isIgnorableByCallers);
    CallsSetjmp |= Call.hasFnAttr(Attribute::ReturnsTwice);
    pass(First, Call.getType(), Own.getRetAttrs());
    if (auto *Invoke = dyn_cast<InvokeInst>(&Call)) {
      pushBlock(Invoke->getNormalDest());
      pushBlock(Invoke->getUnwindDest());
    }
    pushValue(Call.getCalledOperand());
    FunctionType *Signature = Call.getFunctionType();
    for (auto [Index, Argument] : enumerate(Call.args())) {
      size_t Start = Operands.size();
      pushValue(Argument);
      pass(Start, Argument->getType(),
           merged(Call.getContext(), Own.getParamAttrs(Index), Callees.getParamAttrs(Index)),
           Index >= Signature->getNumParams() ? Anonymous : 0);
    }
    auto *Plain = dyn_cast<CallInst>(&Call);
    Instruction &Made = finish(Plain ? Opcode::Call : Opcode::Invoke, First, Results);
    Made.Detail = (Signature->isVarArg() ? Variadic : 0) | (Call.isMustTailCall() ? MustTail : 0) |
                  (Plain && Plain->isTailCall() && isInTailPosition(*Plain) ? Tail : 0);
  }

  void landingPad(const LandingPadInst &I, uint32_t Number) {
    size_t First = Operands.size(), Results = pushResults(I, Number);
    HasPads = true;
    for (unsigned Index = 0; Index < I.getNumClauses(); ++Index) {
      const Constant *Clause = I.getClause(Index);
      if (I.isCatch(Index) && (isa<GlobalValue>(Clause) || Clause->isNullValue()))
        pushConstant(Clause);
      else if (I.isFilter(Index) && Clause->getType()->getArrayNumElements() == 0)
        pushInteger(-1);
      else
        refuse(Reason::Exceptions);
    }
    finish(Opcode::LandingPad, First, Results).Flag = I.isCleanup();
  }

  void modify(const AtomicRMWInst &I, uint32_t Number) {
    using RMW = AtomicRMWInst;
    // In the order of `Modification`.
    constexpr RMW::BinOp Known[] = {RMW::Xchg, RMW::Add,  RMW::Sub, RMW::And, RMW::Nand,
                                    RMW::Or,   RMW::Xor,  RMW::Max, RMW::Min, RMW::UMax,
                                    RMW::UMin, RMW::FAdd, RMW::FSub};
    auto *Found = find(Known, I.getOperation());
    if (Found == std::end(Known))
      return refuse(Reason::Instruction);
    orderOf(I.getOrdering(), I.getType(), I.getAlign());
    plain(Opcode::Modify, I, Number).Detail = Found - Known;
  }

  void phi(const PHINode &I, uint32_t Number) {
    size_t First = Operands.size(), Count = pushResults(I, Number);
    // A value from a later block is not the one just before.
    Previous = nullptr;
    for (unsigned Index = 0; Index < I.getNumIncomingValues(); ++Index) {
      pushValue(I.getIncomingValue(Index));
      for (size_t P = 0; P < Count && Refusal == Reason::None; ++P)
        Incomings.push_back({Numbers.lookup(I.getIncomingBlock(Index)), uint32_t(Blocks.size()),
                             Operands[First + P], Operands[First + Count + P]});
      Operands.resize(First + Count);
    }
    Operands.resize(First);
  }

  /// `extractvalue` and `insertvalue` only choose among parts.
  void rearrange(const llvm::Instruction &I, uint32_t Number) {
    size_t First = Operands.size(), Results = pushResults(I, Number), Start = Operands.size();
    pushValue(I.getOperand(0));
    size_t End = Operands.size();
    auto *Insert = dyn_cast<InsertValueInst>(&I);
    if (Insert)
      pushValue(I.getOperand(1));
    size_t Place =
        firstPart(I.getOperand(0)->getType(),
                  Insert ? Insert->getIndices() : cast<ExtractValueInst>(I).getIndices());
    if (Refusal != Reason::None)
      return;
    if (Insert)
      std::copy(Operands.begin() + End, Operands.end(), Operands.begin() + Start + Place);
    else
      Operands.erase(Operands.begin() + Start, Operands.begin() + Start + Place);
    Operands.resize(Start + Results);
    finish(Opcode::Move, First, Results);
  }

  void terminate(const llvm::Instruction &I) {
    size_t First = Operands.size();
    Opcode Op = Opcode::Unreachable;
    if (auto *Return = dyn_cast<ReturnInst>(&I)) {
      Op = Opcode::Return;
      if (const Value *Result = Return->getReturnValue()) {
        pushValue(Result);
        pass(First, Result->getType(), F->getAttributes().getRetAttrs());
      }
    } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
      Op = Opcode::Switch;
      if (Switch->getCondition()->getType()->getIntegerBitWidth() > 64)
        return refuse(Reason::Type);
      pushValue(Switch->getCondition());
      pushBlock(Switch->getDefaultDest());
      for (auto Case : Switch->cases()) {
        pushBlock(Case.getCaseSuccessor());
        Operands.back().Integer = Case.getCaseValue()->getSExtValue();
      }
    } else if (isa<ResumeInst>(I)) {
      Op = Opcode::Resume;
      pushValue(I.getOperand(0));
    } else if (!isa<UnreachableInst>(I)) {
      // LLVM 23 has two classes for `br`.
      if (I.isSpecialTerminator())
        return refuse(isa<CallBrInst>(I) ? Reason::Assembly : Reason::Exceptions);
      Op = isa<IndirectBrInst>(I)      ? Opcode::IndirectBranch
           : I.getNumSuccessors() == 2 ? Opcode::Branch
                                       : Opcode::Jump;
      if (Op != Opcode::Jump)
        pushValue(I.getOperand(0));
      for (unsigned Index = 0, Count = I.getNumSuccessors(); Index < Count; ++Index)
        pushBlock(I.getSuccessor(Index));
    }
    finish(Op, First, 0);
  }

  static bool hasNoCode(const llvm::Instruction &I) {
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    return Call &&
           is_contained({Intrinsic::lifetime_start, Intrinsic::lifetime_end, Intrinsic::dbg_declare,
                         Intrinsic::dbg_value, Intrinsic::dbg_assign, Intrinsic::dbg_label,
                         Intrinsic::assume, Intrinsic::donothing, Intrinsic::sideeffect,
                         Intrinsic::invariant_end, Intrinsic::var_annotation, Intrinsic::prefetch,
                         Intrinsic::experimental_noalias_scope_decl},
                        Call->getIntrinsicID());
  }

  void decode(const llvm::Instruction &I, uint32_t Number) {
    using LLVM = llvm::Instruction;
    switch (I.getOpcode()) {
#define ORCJIT_PLAIN(Theirs, Ours)                                                                 \
  case LLVM::Theirs:                                                                               \
    plain(Opcode::Ours, I, Number);                                                                \
    return;
      ORCJIT_PLAIN(Add, Add)
      ORCJIT_PLAIN(Sub, Sub)
      ORCJIT_PLAIN(Mul, Mul)
      ORCJIT_PLAIN(UDiv, UDiv)
      ORCJIT_PLAIN(URem, URem)
      ORCJIT_PLAIN(SRem, SRem)
      ORCJIT_PLAIN(Shl, Shl)
      ORCJIT_PLAIN(LShr, LShr)
      ORCJIT_PLAIN(AShr, AShr)
      ORCJIT_PLAIN(And, And)
      ORCJIT_PLAIN(Or, Or)
      ORCJIT_PLAIN(Xor, Xor)
      ORCJIT_PLAIN(FAdd, FAdd)
      ORCJIT_PLAIN(FSub, FSub)
      ORCJIT_PLAIN(FMul, FMul)
      ORCJIT_PLAIN(FDiv, FDiv)
      ORCJIT_PLAIN(FRem, FRem)
      ORCJIT_PLAIN(FNeg, FNeg)
      ORCJIT_PLAIN(Select, Select)
      ORCJIT_PLAIN(Freeze, Move)
      ORCJIT_PLAIN(AddrSpaceCast, Move)
      ORCJIT_PLAIN(Trunc, ZeroResize)
      ORCJIT_PLAIN(ZExt, ZeroResize)
      ORCJIT_PLAIN(PtrToInt, ZeroResize)
      ORCJIT_PLAIN(IntToPtr, ZeroResize)
      ORCJIT_PLAIN(SExt, SignResize)
      ORCJIT_PLAIN(FPTrunc, FloatResize)
      ORCJIT_PLAIN(FPExt, FloatResize)
      ORCJIT_PLAIN(FPToUI, FPToUI)
      ORCJIT_PLAIN(FPToSI, FPToSI)
      ORCJIT_PLAIN(UIToFP, UIToFP)
      ORCJIT_PLAIN(SIToFP, SIToFP)
      ORCJIT_PLAIN(BitCast, Reinterpret)
      ORCJIT_PLAIN(VAArg, VAArg)
#undef ORCJIT_PLAIN
    case LLVM::SDiv:
      plain(Opcode::SDiv, I, Number).Flag = I.isExact();
      return;
    case LLVM::ICmp:
    case LLVM::FCmp: {
      Instruction &Made = plain(isa<ICmpInst>(I) ? Opcode::ICmp : Opcode::FCmp, I, Number);
      Made.Detail = cast<CmpInst>(I).getPredicate();
      Made.Flag = feedsNext(I);
      return;
    }
    case LLVM::Load:
      return access(cast<LoadInst>(I), nullptr, Number);
    case LLVM::Store:
      return access(cast<StoreInst>(I), I.getOperand(0), Number);
    case LLVM::GetElementPtr:
      return offset(cast<GetElementPtrInst>(I), Number);
    case LLVM::Alloca: {
      Instruction &Made = plain(Opcode::Alloca, I, Number);
      Made.Integer = sizeOf(cast<AllocaInst>(I).getAllocatedType());
      Made.Detail = Log2(cast<AllocaInst>(I).getAlign());
      return;
    }
    case LLVM::Fence:
      // Within one thread, it is enough that the generator reorders nothing.
      if (auto &Fence = cast<FenceInst>(I); Fence.getSyncScopeID() != SyncScope::SingleThread)
        plain(Opcode::Fence, I, Number).Flag =
            Fence.getOrdering() == AtomicOrdering::SequentiallyConsistent;
      return;
    case LLVM::AtomicCmpXchg:
      orderOf(AtomicOrdering::Monotonic, I.getOperand(1)->getType(),
              cast<AtomicCmpXchgInst>(I).getAlign());
      plain(Opcode::CompareExchange, I, Number);
      return;
    case LLVM::AtomicRMW:
      return modify(cast<AtomicRMWInst>(I), Number);
    case LLVM::Call:
    case LLVM::Invoke:
      return call(cast<CallBase>(I), Number);
    case LLVM::LandingPad:
      return landingPad(cast<LandingPadInst>(I), Number);
    case LLVM::PHI:
      return phi(cast<PHINode>(I), Number);
    case LLVM::ExtractValue:
    case LLVM::InsertValue:
      return rearrange(I, Number);
    default:
      if (I.isTerminator())
        return terminate(I);
      refuse(I.isEHPad()                  ? Reason::Exceptions
             : isa<ExtractElementInst>(I) ? Reason::Type
                                          : Reason::Instruction);
    }
  }

  void decode(const BasicBlock &B) {
    uint32_t First = Instructions.size();
    for (const llvm::Instruction &I : B) {
      auto *Alloca = dyn_cast<AllocaInst>(&I);
      if (hasNoCode(I) || (Alloca && allocateSlot(*Alloca)))
        continue;
      Current = &I;
      uint32_t Number = I.getType()->isVoidTy() ? 0 : define(I);
      if (Refusal == Reason::None)
        decode(I, Number);
      if (Refusal != Reason::None)
        return;
      Previous = &I;
      PreviousNumber = Number;
    }
    Blocks.push_back(
        {First, uint32_t(Instructions.size()), B.hasAddressTaken(), isa<PHINode>(B.front())});
  }

  /// Only Itanium's tables are written. LLVM names an unknown personality even with no pad.
  uint32_t personality() {
    if (!F->hasPersonalityFn())
      return NoIndex;
    using Kind = EHPersonality;
    Kind Known = classifyEHPersonality(F->getPersonalityFn());
    auto *Routine = dyn_cast<Function>(F->getPersonalityFn());
    bool IsItanium = is_contained({Kind::GNU_C, Kind::GNU_CXX, Kind::Rust}, Known);
    if (!Routine || !(IsItanium || Known == (HasPads ? Kind::Unknown : Kind::MSVC_CXX)))
      refuse(Reason::Exceptions);
    return HasPads ? M.Indices.lookup(Routine) : NoIndex;
  }

public:
  /// Growing from nothing would be a tenth of the work on a small module.
  explicit FunctionDecoder(ModuleDecoder &M) : M(M) {
    Operands.reserve(512), Instructions.reserve(256), Blocks.reserve(32), Slots.reserve(16);
  }

  /// `Out` points into this decoder until the next call.
  Reason run(const Function &Decoded, Body &Out) {
    F = &Decoded;
    Refusal = Reason::None;
    Operands.clear(), Instructions.clear(), Blocks.clear(), Incomings.clear(), Slots.clear();
    Numbers.clear();
    ValueCount = ForwardUses = 0;
    CallsSetjmp = HasPads = false;
    Previous = Current = nullptr;

    AttributeList Attributes = F->getAttributes();
    checkConvention(F->getCallingConv());
    checkAttributes(Attributes.getFnAttrs(), Ignorable, isIgnorable);
    if (F->hasGC() || F->hasPrefixData() || F->getMetadata(LLVMContext::MD_func_sanitize) ||
        F->getMetadata(LLVMContext::MD_kcfi_type) || mayNeedProtector(*F))
      refuse(Reason::Attribute);
    // A function that never returns still has a convention for its result.
    pushNumbered(F->getReturnType(), 0);
    pass(0, F->getReturnType(), Attributes.getRetAttrs());
    finish(Opcode::Return, 0, 0);
    size_t FirstParameter = Operands.size();
    for (const Argument &A : F->args()) {
      size_t First = Operands.size();
      pushNumbered(A.getType(), Numbers[&A] = newNumber(A.getType()));
      pass(First, A.getType(), Attributes.getParamAttrs(A.getArgNo()));
    }
    uint32_t Parameters = Operands.size() - FirstParameter, Count = 0;
    for (const BasicBlock &B : *F)
      Numbers[&B] = Count++;
    for (auto B = F->begin(); B != F->end() && Refusal == Reason::None; ++B)
      decode(*B);
    uint32_t Personality = personality();
    auto text = [&](StringRef Key) { return Bytes::of(F->getFnAttribute(Key).getValueAsString()); };
    Out = {Operands,
           Instructions,
           Blocks,
           Incomings,
           Slots,
           text("target-cpu"),
           text("target-features"),
           Parameters,
           ValueCount,
           Personality,
           F->isVarArg(),
           CallsSetjmp};
    return Refusal;
  }
};

struct Decoder {
  const Module &Source;
  ModuleDecoder Globals;
  FunctionDecoder Functions{Globals};
};

extern "C" Decoder *orcjit_shim_decoder_new(const Module *M, Bytes Layout, Slice<Global> *Globals) {
  auto *D = new Decoder{*M, {*M, Layout.str()}};
  *Globals = D->Globals.Globals;
  return D;
}

extern "C" void orcjit_shim_decoder_free(Decoder *D) { delete D; }

extern "C" uint32_t orcjit_shim_decoder_find(const Decoder *D, Bytes Name) {
  const GlobalValue *G = D->Source.getNamedValue(Name.str());
  return G ? D->Globals.Indices.lookup(G) : NoIndex;
}

extern "C" bool orcjit_shim_decode_content(Decoder *D, uint32_t Index, Content *Out) {
  bool IsKnown = D->Globals.decodeContent(*D->Globals.Values[Index]);
  *Out = {D->Globals.Data, D->Globals.References};
  return IsKnown;
}

extern "C" Reason orcjit_shim_decode_body(Decoder *D, uint32_t Index, Body *Out) {
  // A background thread pauses here. See codegen/pause.cpp.
  D->Source.getContext().yield();
  return D->Functions.run(cast<Function>(*D->Globals.Values[Index]), *Out);
}

} // namespace orcjit::decode
