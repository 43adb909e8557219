// Converts to and from `half` inline on an x86-64 without F16C, where LLVM would call a helper for
// each lane.
//
// Arithmetic on `half` becomes arithmetic on `float` between conversions, just as the code
// generator would have it. Ahead of the vectorisers, a conversion becomes a call of a placeholder
// that has vector variants: they see one cheap instruction, where thirty would take them long and
// be too deep a tree for SLP. After the last pass, the placeholders are expanded.
//
// The results are those of the helpers, bit for bit. Each floating-point instruction in a
// conversion is exact and meets no subnormal, so rounding modes and flushing to zero change
// nothing.
#include "maths.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// A half is an `i16` on either side of these, since x86 has few instructions that move a `half`.
enum class HalfConversion {
  Widen,
  /// May leave a NaN signalling, for arithmetic that makes it quiet anyway.
  WidenOperand,
  NarrowFloat,
  NarrowDouble,
};
constexpr StringLiteral HalfPlaceholders[] = {"__orcjit_half_widen.", "__orcjit_half_operand.",
                                              "__orcjit_half_from_float.",
                                              "__orcjit_half_from_double."};
constexpr unsigned MostHalfLanes = 16;

/// Emits one conversion, of a scalar or of a vector.
class HalfConverter {
  IRBuilder<> &B;
  Type *Word;

  /// The bits of the float that is 2 to this power.
  static constexpr uint32_t power(int Exponent) { return uint32_t(127 + Exponent) << 23; }
  static constexpr uint32_t Infinity = 0x7f800000;

  Type *like(Type *Element) { return Word->getWithNewType(Element); }
  Value *word(uint32_t Bits) { return ConstantInt::get(Word, Bits); }
  /// Comparisons are signed, as SSE's are. No operand has its sign set.
  Value *above(Value *V, uint32_t Bits) { return B.CreateICmpSGT(V, word(Bits)); }
  Value *clamp(Value *V, Value *Low, Value *High) {
    return B.CreateBinaryIntrinsic(Intrinsic::smin,
                                   B.CreateBinaryIntrinsic(Intrinsic::smax, V, Low), High);
  }

  /// Clamps the upper 16 bits of each word. What becomes of the lower ones is of no matter. SSE2
  /// has instructions for this, and none that clamp whole words.
  Value *clampUpper(Value *V, uint32_t Low, uint32_t High) {
    auto *Vector = dyn_cast<FixedVectorType>(Word);
    if (!Vector)
      return clamp(V, word(Low), word(High | 0xffff));
    auto *Shorts = FixedVectorType::get(B.getInt16Ty(), 2 * Vector->getNumElements());
    auto Bound = [&](uint32_t Bits) { return B.CreateBitCast(word(Bits), Shorts); };
    return B.CreateBitCast(
        clamp(B.CreateBitCast(V, Shorts), Bound(Low | 0x8000), Bound(High | 0x7fff)), Word);
  }

  /// Truncates words with signed saturation, which is the only way that SSE2 can pack them.
  Value *pack(Value *V) {
    return B.CreateTrunc(clamp(V, word(0xffff8000), word(0x7fff)), like(B.getInt16Ty()));
  }

  /// Rounds the bits of a positive float to a half's, to nearest and ties to even. A NaN gives
  /// infinity.
  Value *round(Value *Magnitude) {
    // The value is counted in 2^-13ths of the half's last place, as if that were subnormal and as
    // if it were normal. The larger count is the right one. For the first, folding the low 12 bits
    // into a sticky bit makes the count a whole number.
    Value *Small = clampUpper(Magnitude, power(-26), power(-14) - 0x10000);
    Value *Sticky = B.CreateAdd(B.CreateAnd(Small, 0xfff), word(0xfff));
    Value *Short = B.CreateAnd(B.CreateOr(Small, Sticky), word(~0xfffu));
    Value *Scaled = B.CreateBitCast(B.CreateAdd(Short, word(37 << 23)), like(B.getFloatTy()));
    Value *Subnormal = B.CreateFPToSI(Scaled, Word);
    Value *Normal = B.CreateSub(Magnitude, word(power(-15)));
    Value *Count = B.CreateBinaryIntrinsic(Intrinsic::smax, Subnormal, Normal);
    Value *Odd = B.CreateAnd(B.CreateLShr(Count, 13), 1);
    Value *Rounded = pack(B.CreateAShr(B.CreateAdd(B.CreateAdd(Count, word(0xfff)), Odd), 13));
    return B.CreateBinaryIntrinsic(Intrinsic::smin, Rounded,
                                   ConstantInt::get(Rounded->getType(), 0x7c00));
  }

  /// Adds the sign of `High`, and a quiet NaN's payload from the bits of `High` from `Shift` up.
  Value *finish(Value *Rounded, Value *IsNaN, Value *High, unsigned Shift) {
    Type *Half = Rounded->getType();
    Value *Payload = B.CreateTrunc(B.CreateAnd(B.CreateLShr(High, Shift), 0x1ff), Half);
    Value *Mask = B.CreateSExt(IsNaN, Half);
    Value *NaN = B.CreateAnd(B.CreateOr(Payload, 0x200), Mask);
    Value *Magnitude = B.CreateOr(Rounded, NaN);
    return B.CreateOr(Magnitude, B.CreateAnd(pack(High), 0x8000));
  }

  Value *narrowFloat(Value *Float) {
    Value *Bits = B.CreateBitCast(Float, Word);
    Value *Magnitude = B.CreateAnd(Bits, 0x7fffffff);
    Value *Rounded = round(Magnitude);
    return finish(Rounded, above(Magnitude, Infinity), Bits, 13);
  }

  /// The low word only matters as a sticky bit, so the value is rounded once.
  Value *narrowDouble(Value *Double) {
    Value *Bits = B.CreateBitCast(Double, like(B.getInt64Ty()));
    Value *High = B.CreateTrunc(B.CreateLShr(Bits, 32), Word);
    Value *Sticky = B.CreateZExt(B.CreateIsNotNull(B.CreateTrunc(Bits, Word)), Word);
    Value *Magnitude = B.CreateOr(B.CreateAnd(High, 0x7fffffff), Sticky);
    Value *InRange = clampUpper(Magnitude, (1023 - 26) << 20, (1023 + 16) << 20);
    Value *Float = B.CreateShl(B.CreateSub(InRange, word((1023 - 127) << 20)), 3);
    Value *Rounded = round(Float);
    return finish(Rounded, above(Magnitude, 0x7ff00000), High, 10);
  }

  /// Makes words of their two halves. For vectors, that is one of SSE2's unpacking instructions.
  Value *unpack(Value *Lower, Value *Upper) {
    if (auto *Vector = dyn_cast<FixedVectorType>(Word)) {
      auto Mask = createInterleaveMask(Vector->getNumElements(), 2);
      return B.CreateBitCast(B.CreateShuffleVector(Lower, Upper, Mask), Word);
    }
    Upper = B.CreateShl(B.CreateZExt(Upper, Word), 16);
    return B.CreateOr(Upper, B.CreateZExt(Lower, Word));
  }

  /// Most of this works on 16 bits, since an instruction then takes twice as many lanes.
  Value *widen(Value *Half, bool MakeQuiet) {
    Type *Float = like(B.getFloatTy()), *Short = Half->getType();
    Value *Magnitude = B.CreateAnd(Half, 0x7fff);
    auto Above = [&](uint16_t Bits) {
      return B.CreateSExt(B.CreateICmpSGT(Magnitude, ConstantInt::get(Short, Bits)), Short);
    };
    Value *Normal = B.CreateAnd(Magnitude, Above(0x3ff));
    Value *Subnormal = B.CreateSIToFP(B.CreateZExt(B.CreateXor(Magnitude, Normal), Word), Float);
    Subnormal = B.CreateBitCast(B.CreateFMul(Subnormal, ConstantFP::get(Float, 0x1p-24)), Word);
    Value *Bias = B.CreateAnd(Above(0x3ff), power(-15) >> 16);
    Value *Upper = B.CreateAdd(B.CreateLShr(Normal, 3), Bias);
    Upper = B.CreateOr(Upper, B.CreateAnd(Above(0x7bff), Infinity >> 16));
    if (MakeQuiet)
      Upper = B.CreateOr(Upper, B.CreateAnd(Above(0x7c00), 0x40));
    Upper = B.CreateOr(Upper, B.CreateXor(Half, Magnitude));
    return B.CreateBitCast(B.CreateOr(unpack(B.CreateShl(Normal, 13), Upper), Subnormal), Float);
  }

  HalfConverter(IRBuilder<> &B, Type *Shape) : B(B), Word(Shape->getWithNewType(B.getInt32Ty())) {}

public:
  static Value *emit(IRBuilder<> &B, HalfConversion Kind, Value *V) {
    HalfConverter C(B, V->getType());
    if (Kind == HalfConversion::NarrowFloat)
      return C.narrowFloat(V);
    if (Kind == HalfConversion::NarrowDouble)
      return C.narrowDouble(V);
    return C.widen(V, Kind == HalfConversion::Widen);
  }
};

FunctionType *placeholderType(LLVMContext &Context, HalfConversion Kind, unsigned Lanes) {
  Type *From = Type::getInt16Ty(Context), *To = Type::getFloatTy(Context);
  if (Kind == HalfConversion::NarrowDouble)
    To = Type::getDoubleTy(Context);
  if (Kind == HalfConversion::NarrowFloat || Kind == HalfConversion::NarrowDouble)
    std::swap(From, To);
  auto Shaped = [&](Type *T) { return Lanes == 1 ? T : FixedVectorType::get(T, Lanes); };
  return FunctionType::get(Shaped(To), Shaped(From), false);
}

std::string placeholderName(HalfConversion Kind, unsigned Lanes) {
  return (HalfPlaceholders[unsigned(Kind)] + Twine(Lanes)).str();
}

/// Rewrites one instruction on `half` in terms of conversions.
class HalfPromoter {
  Instruction &I;
  IRBuilder<> B;
  bool OfferVariants;

  Value *convert(HalfConversion Kind, Value *V) {
    auto Declare = [&](unsigned Lanes) {
      return declarePure(*I.getModule(), placeholderName(Kind, Lanes),
                         placeholderType(I.getContext(), Kind, Lanes));
    };
    auto *Vector = dyn_cast<FixedVectorType>(V->getType());
    bool CanWait =
        !isa<Constant>(V) && (Vector ? Vector->getNumElements() > 1 : !V->getType()->isVectorTy());
    Function *Placeholder = CanWait ? Declare(Vector ? Vector->getNumElements() : 1) : nullptr;
    if (!Placeholder)
      return HalfConverter::emit(B, Kind, V);
    CallInst *Call = B.CreateCall(Placeholder, V);
    if (Vector || !OfferVariants)
      return Call;
    SmallVector<std::string, 4> Variants;
    for (unsigned Lanes = 2; Lanes <= MostHalfLanes; Lanes *= 2)
      if (Function *Variant = Declare(Lanes))
        Variants.push_back(("_ZGV_LLVM_N" + Twine(Lanes) + "v_" + Placeholder->getName() + "(" +
                            Variant->getName() + ")")
                               .str());
    Call->addFnAttr(Attribute::get(I.getContext(), VariantsAttribute, join(Variants, ",")));
    return Call;
  }

  Value *widen(Value *Half, HalfConversion Kind = HalfConversion::WidenOperand) {
    return convert(Kind, B.CreateBitCast(Half, Half->getType()->getWithNewType(B.getInt16Ty())));
  }

  Value *narrow(Value *V) {
    bool IsFloat = V->getType()->getScalarType()->isFloatTy();
    Value *Bits = convert(IsFloat ? HalfConversion::NarrowFloat : HalfConversion::NarrowDouble, V);
    return B.CreateBitCast(Bits, V->getType()->getWithNewType(B.getHalfTy()));
  }

  Value *withFlags(Value *V) {
    if (auto *New = dyn_cast<Instruction>(V))
      New->copyIRFlags(&I);
    return V;
  }

  Value *arithmetic(Instruction::BinaryOps Opcode, Value *X, Value *Y) {
    X = widen(X);
    Y = widen(Y);
    return narrow(withFlags(B.CreateBinOp(Opcode, X, Y)));
  }

  Value *intrinsic(IntrinsicInst &Call) {
    switch (Intrinsic::ID ID = Call.getIntrinsicID()) {
    case Intrinsic::fmuladd: {
      Value *Product = arithmetic(Instruction::FMul, Call.getArgOperand(0), Call.getArgOperand(1));
      return arithmetic(Instruction::FAdd, Product, Call.getArgOperand(2));
    }
    case Intrinsic::ceil:
    case Intrinsic::cos:
    case Intrinsic::exp:
    case Intrinsic::exp2:
    case Intrinsic::floor:
    case Intrinsic::log:
    case Intrinsic::log10:
    case Intrinsic::log2:
    case Intrinsic::maxnum:
    case Intrinsic::minnum:
    case Intrinsic::nearbyint:
    case Intrinsic::pow:
    case Intrinsic::rint:
    case Intrinsic::round:
    case Intrinsic::roundeven:
    case Intrinsic::sin:
    case Intrinsic::sqrt:
    case Intrinsic::trunc: {
      SmallVector<Value *, 2> Arguments;
      for (Value *Argument : Call.args())
        Arguments.push_back(widen(Argument, HalfConversion::Widen));
      return narrow(withFlags(B.CreateIntrinsic(Arguments[0]->getType(), ID, Arguments)));
    }
    default:
      return nullptr;
    }
  }

public:
  HalfPromoter(Instruction &I, bool OfferVariants) : I(I), B(&I), OfferVariants(OfferVariants) {}

  /// Returns null for what is left to the code generator.
  Value *promote() {
    Value *First = I.getOperand(0);
    Type *From = First->getType()->getScalarType(), *To = I.getType()->getScalarType();
    switch (I.getOpcode()) {
    case Instruction::FAdd:
    case Instruction::FSub:
    case Instruction::FMul:
    case Instruction::FDiv:
      return arithmetic(cast<BinaryOperator>(I).getOpcode(), First, I.getOperand(1));
    case Instruction::FCmp:
      First = widen(First);
      return withFlags(
          B.CreateFCmp(cast<FCmpInst>(I).getPredicate(), First, widen(I.getOperand(1))));
    case Instruction::FPExt:
      if (!To->isFloatTy() && !To->isDoubleTy())
        return nullptr;
      return B.CreateFPExt(widen(First, HalfConversion::Widen), I.getType());
    case Instruction::FPTrunc:
      return From->isFloatTy() || From->isDoubleTy() ? narrow(First) : nullptr;
    case Instruction::FPToSI:
    case Instruction::FPToUI:
      return B.CreateCast(cast<CastInst>(I).getOpcode(), widen(First), I.getType());
    case Instruction::SIToFP:
    case Instruction::UIToFP:
      // Any integer that a float cannot hold exactly is too large for a half.
      return narrow(B.CreateCast(cast<CastInst>(I).getOpcode(), First,
                                 I.getType()->getWithNewType(B.getFloatTy())));
    default:
      return isa<IntrinsicInst>(I) ? intrinsic(cast<IntrinsicInst>(I)) : nullptr;
    }
  }
};

/// A function that is to be small or unoptimised keeps its calls, and so does one with no SSE.
bool wantsInlineHalf(const Function &F, const TargetMachine &Machine) {
  return !F.isDeclaration() && !hasFeatures(Machine, F, "+f16c") &&
         hasFeatures(Machine, F, "+sse2") && !hasFeatures(Machine, F, "+soft-float") &&
         !F.hasOptNone() && !F.hasMinSize() && !F.hasFnAttribute(Attribute::StrictFP);
}

bool promoteHalves(Function &F, const TargetMachine &Machine, bool OfferVariants) {
  if (!wantsInlineHalf(F, Machine))
    return false;
  auto IsHalf = [](Value *V) { return V->getType()->getScalarType()->isHalfTy(); };
  bool Changed = false;
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    if (!I.getNumOperands() || !(IsHalf(&I) || IsHalf(I.getOperand(0))))
      continue;
    if (Value *Result = HalfPromoter(I, OfferVariants).promote()) {
      I.replaceAllUsesWith(Result);
      I.eraseFromParent();
      Changed = true;
    }
  }
  return Changed;
}

std::optional<HalfConversion> placeholderKind(const Function &F) {
  auto *Vector = dyn_cast<FixedVectorType>(F.getReturnType());
  unsigned Lanes = Vector ? Vector->getNumElements() : 1;
  for (unsigned Index = 0; Index < std::size(HalfPlaceholders); ++Index)
    if (F.isDeclaration() && F.getName().starts_with(HalfPlaceholders[Index]) &&
        F.getFunctionType() == placeholderType(F.getContext(), HalfConversion(Index), Lanes))
      return HalfConversion(Index);
  return std::nullopt;
}

/// Replaces the calls of placeholders.
///
/// Code generation takes about a millisecond for each inline conversion of a vector, and an
/// unrolled kernel has hundreds. So where there are many, they call local functions, which still
/// convert a whole vector at once.
class HalfExpander {
  /// In one block of a loop, or else in the whole function.
  static constexpr size_t MostInline = 8;
  DenseMap<Function *, HalfConversion> Kinds;
  DenseMap<std::pair<Function *, AttributeSet>, Function *> Outlined;

  /// The function has the features of `Caller`, so that the two pass vectors alike.
  Function *outlined(Function &Placeholder, const Function &Caller) {
    LLVMContext &Context = Caller.getContext();
    AttrBuilder Attributes(Context);
    for (StringRef Key : {"target-cpu", "target-features", "tune-cpu", "frame-pointer"})
      if (Caller.hasFnAttribute(Key))
        Attributes.addAttribute(Caller.getFnAttribute(Key));
    Attributes.addAttribute(Attribute::NoUnwind).addUWTableAttr(Caller.getUWTableKind());
    Function *&F = Outlined[{&Placeholder, AttributeSet::get(Context, Attributes)}];
    if (!F) {
      F = Function::Create(Placeholder.getFunctionType(), GlobalValue::InternalLinkage,
                           Placeholder.getName().drop_front(StringRef("__orcjit_").size()),
                           Placeholder.getParent());
      F->addFnAttrs(Attributes);
      IRBuilder<> B(BasicBlock::Create(Context, "", F));
      B.CreateRet(HalfConverter::emit(B, Kinds[&Placeholder], F->getArg(0)));
    }
    return F;
  }

  void expand(Function &F) {
    MapVector<BasicBlock *, SmallVector<CallInst *>> Blocks;
    size_t Total = 0;
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I); Call && Kinds.count(Call->getCalledFunction())) {
        Blocks[I.getParent()].push_back(Call);
        ++Total;
      }
    SmallPtrSet<BasicBlock *, 16> InLoops;
    if (Total > MostInline)
      for (auto Component = scc_begin(&F); !Component.isAtEnd(); ++Component)
        if (Component.hasCycle())
          InLoops.insert(Component->begin(), Component->end());
    for (auto &[Block, Calls] : Blocks) {
      bool Inline = (InLoops.contains(Block) ? Calls.size() : Total) <= MostInline;
      for (CallInst *Call : Calls) {
        IRBuilder<> B(Call);
        Function *Placeholder = Call->getCalledFunction();
        Value *Operand = Call->getArgOperand(0);
        Call->replaceAllUsesWith(Inline ? HalfConverter::emit(B, Kinds[Placeholder], Operand)
                                        : B.CreateCall(outlined(*Placeholder, F), Operand));
        Call->eraseFromParent();
      }
    }
  }

public:
  void expand(Module &M) {
    for (Function &F : M)
      if (auto Kind = placeholderKind(F))
        Kinds[&F] = *Kind;
    if (!Kinds.empty())
      for (Function &F : M)
        expand(F);
    for (auto [Placeholder, Kind] : Kinds)
      if (Placeholder->use_empty())
        Placeholder->eraseFromParent();
  }
};
} // namespace

bool orcjit::outlineHalfConversions(Function &F, const TargetMachine &Machine) {
  return promoteHalves(F, Machine, true);
}

/// Whether any function of a module for x86-64 would get inline conversions. This reads no bodies.
extern "C" bool orcjit_shim_wants_inline_half(const TargetMachine *Machine, const Module *M) {
  AttributeSet Previous;
  bool IsFirst = true;
  for (const Function &F : *M) {
    // Finding a subtarget means hashing its features, and neighbours mostly have the same.
    if (F.isDeclaration() || (!IsFirst && F.getAttributes().getFnAttrs() == Previous))
      continue;
    if (wantsInlineHalf(F, *Machine))
      return true;
    Previous = F.getAttributes().getFnAttrs();
    IsFirst = false;
  }
  return false;
}

/// Expands the placeholders, after giving some to the operations on `half` that have none.
extern "C" void orcjit_shim_expand_half(const TargetMachine *Machine, Module *M) {
  for (Function &F : *M)
    promoteHalves(F, *Machine, false);
  HalfExpander().expand(*M);
}
