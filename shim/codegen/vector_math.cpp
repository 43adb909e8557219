// Has calls of libm's functions, and of the intrinsics for them, use a library's vector routines.
//
// LLVM's own way is a table in `TargetLibraryInfo`. That is one for the whole module, so it cannot
// follow each function's features: it would pass a `<8 x float>` in two SSE registers to a routine
// that reads one AVX register.
#include "maths.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace orcjit;

namespace {
/// The function of the C library that `I` may stand for, such as `expf` for `llvm.exp.v4f32`. It is
/// empty if the call is of another shape, or if the module means something of its own by the name.
SmallString<16> libmName(const Instruction &I) {
  auto *Call = dyn_cast<CallInst>(&I);
  Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  Type *Element = I.getType()->getScalarType();
  if (!Callee || !(Element->isFloatTy() || Element->isDoubleTy()) || Call->isStrictFP() ||
      Call->isMustTailCall() || Call->hasOperandBundles() ||
      any_of(Call->args(), [&](const Use &Argument) { return Argument->getType() != I.getType(); }))
    return {};
  SmallString<16> Name = Callee->getName();
  if (Intrinsic::ID ID = Callee->getIntrinsicID()) {
    Name = Intrinsic::getBaseName(ID).drop_front(StringRef("llvm.").size());
    Name += Element->isFloatTy() ? "f" : "";
  } else if (const Function *Caller = I.getFunction();
             I.getType()->isVectorTy() || Call->isNoBuiltin() ||
             Call->getCallingConv() != CallingConv::C || Caller->hasFnAttribute("no-builtins") ||
             Caller->hasFnAttribute(("no-builtin-" + Name).str())) {
    return {};
  }
  const GlobalValue *Own = I.getModule()->getNamedValue(Name);
  return Own && !Own->isDeclaration() ? SmallString<16>() : Name;
}

bool computes(const VectorRoutine &R, StringRef Name, const CallInst &Call) {
  return R.Scalar.str() == Name && R.Arguments == Call.arg_size() &&
         R.IsDouble == Call.getType()->getScalarType()->isDoubleTy();
}

/// A routine that is declared in the module.
struct Variant {
  Function *Callee;
  ElementCount Lanes;
};

/// Declares the routines that can replace `I` in its function: the first for each number of lanes.
SmallVector<Variant, 4> variantsOf(Instruction &I, const TargetMachine &Machine,
                                   ArrayRef<VectorRoutine> Routines) {
  SmallVector<Variant, 4> Variants;
  Function &F = *I.getFunction();
  SmallString<16> Name = libmName(I);
  // In SME's streaming mode, vectors have another length than in the routines.
  if (Name.empty() || F.hasFnAttribute("aarch64_pstate_sm_enabled") ||
      F.hasFnAttribute("aarch64_pstate_sm_compatible") ||
      F.hasFnAttribute("aarch64_pstate_sm_body"))
    return Variants;
  for (const VectorRoutine &R : Routines) {
    auto Lanes = ElementCount::get(R.Lanes, R.IsScalable);
    if (!computes(R, Name, cast<CallInst>(I)) ||
        any_of(Variants, [&](const Variant &V) { return V.Lanes == Lanes; }) ||
        !hasFeatures(Machine, F, R.Features.str()))
      continue;
    // A function that prefers 256 bits passes a wider vector in two halves, even with AVX-512.
    auto *Vector = VectorType::get(I.getType()->getScalarType(), Lanes);
    if (!Machine.getTargetTransformInfo(F).isTypeLegal(Vector))
      continue;
    SmallVector<Type *, 3> Parameters(R.Arguments, Vector);
    if (R.IsScalable)
      Parameters.push_back(VectorType::get(Type::getInt1Ty(F.getContext()), Lanes));
    auto *Signature = FunctionType::get(Vector, Parameters, false);
    if (Function *Callee = declarePure(*F.getParent(), R.Symbol.str(), Signature))
      Variants.push_back({Callee, Lanes});
  }
  return Variants;
}

bool locatesErrno(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee &&
         is_contained<StringRef>({"__errno_location", "__error", "_errno"}, Callee->getName());
}

/// A mask for `shufflevector` that takes `Count` lanes from `First` on. It repeats `Last` from
/// there.
SmallVector<int> lanesFrom(unsigned First, unsigned Count, unsigned Last) {
  SmallVector<int> Mask;
  for (unsigned Lane = First; Lane < First + Count; ++Lane)
    Mask.push_back(std::min(Lane, Last));
  return Mask;
}

/// Computes a vector intrinsic in as many pieces as it takes. Returns null if no variant can.
Value *callInPieces(CallInst &Call, SmallVector<Variant, 4> Variants) {
  IRBuilder<> B(&Call);
  B.setFastMathFlags(Call.getFastMathFlags());
  ElementCount Lanes = cast<VectorType>(Call.getType())->getElementCount();
  erase_if(Variants, [&](const Variant &V) {
    return (Lanes.isScalable() || V.Lanes.isScalable()) && V.Lanes != Lanes;
  });
  if (Variants.empty() || Lanes.isScalar())
    return nullptr;
  if (Lanes.isScalable()) {
    SmallVector<Value *, 3> Arguments(Call.args());
    Arguments.push_back(ConstantInt::getTrue(VectorType::get(B.getInt1Ty(), Lanes)));
    return B.CreateCall(Variants[0].Callee, Arguments);
  }
  auto WidthOf = [](const Variant &V) { return V.Lanes.getFixedValue(); };
  sort(Variants, [&](const Variant &X, const Variant &Y) { return WidthOf(X) < WidthOf(Y); });
  unsigned Total = Lanes.getFixedValue();
  Value *Result = PoisonValue::get(Call.getType());
  for (unsigned Done = 0; Done < Total;) {
    const Variant &Piece =
        *std::find_if(Variants.begin(), Variants.end() - 1,
                      [&](const Variant &V) { return WidthOf(V) >= Total - Done; });
    unsigned Width = WidthOf(Piece);
    // Spare lanes repeat a real one, so that they neither take a slow path nor raise an exception.
    SmallVector<Value *, 2> Arguments;
    for (Value *Argument : Call.args())
      Arguments.push_back(B.CreateShuffleVector(Argument, lanesFrom(Done, Width, Total - 1)));
    Value *Part = B.CreateCall(Piece.Callee, Arguments);
    SmallVector<int> Merge = lanesFrom(0, Total, Total);
    for (unsigned Lane = 0; Lane < Width && Done < Total; ++Lane)
      Merge[Done++] = Total + Lane;
    Part = B.CreateShuffleVector(Part, lanesFrom(0, Total, Width - 1));
    Result = B.CreateShuffleVector(Result, Part, Merge);
  }
  return Result;
}
} // namespace

/// Lets the calls in loops that have vector routines leave `errno` alone, unless the function uses
/// `errno`. `sqrt` is included, since it would otherwise keep such a loop scalar.
bool orcjit::dropErrnoInLoops(Function &F, FunctionAnalysisManager &Analyses,
                              ArrayRef<VectorRoutine> Routines) {
  SmallVector<CallInst *> Calls;
  for (Instruction &I : instructions(F)) {
    if (locatesErrno(I))
      return false;
    SmallString<16> Name = I.mayWriteToMemory() ? libmName(I) : SmallString<16>();
    if (Name.empty())
      continue;
    auto &Call = cast<CallInst>(I);
    if (Name == "sqrt" || Name == "sqrtf" ||
        any_of(Routines, [&](const VectorRoutine &R) { return computes(R, Name, Call); }))
      Calls.push_back(&Call);
  }
  erase_if(Calls, [&](CallInst *Call) {
    return !Analyses.getResult<LoopAnalysis>(F).getLoopFor(Call->getParent());
  });
  for (CallInst *Call : Calls) {
    Call->setDoesNotAccessMemory();
    Call->setDoesNotThrow();
    Call->addFnAttr(Attribute::WillReturn);
  }
  return !Calls.empty();
}

/// Names the routines at each scalar call, in the mangling of the vector function ABI.
bool orcjit::offerVectorRoutines(Function &F, FunctionAnalysisManager &Analyses,
                                 const TargetMachine &Machine, ArrayRef<VectorRoutine> Routines) {
  bool Changed = false;
  for (Instruction &I : instructions(F)) {
    auto *Call = dyn_cast<CallInst>(&I);
    if (!Call || !I.getType()->isFloatingPointTy() || I.mayWriteToMemory() ||
        Call->hasFnAttr(VariantsAttribute))
      continue;
    SmallVector<std::string, 4> Names;
    for (auto [Callee, Lanes] : variantsOf(I, Machine, Routines)) {
      std::string Shape = Lanes.isScalable() ? "sMx" : "_LLVM_N" + utostr(Lanes.getFixedValue());
      Names.push_back(("_ZGV" + Shape + std::string(Call->arg_size(), 'v') + "_" +
                       Call->getCalledFunction()->getName() + "(" + Callee->getName() + ")")
                          .str());
    }
    if (Names.empty())
      continue;
    Call->addFnAttr(Attribute::get(F.getContext(), VariantsAttribute, join(Names, ",")));
    // A call clobbers the vector registers, so interleaving the loop would only add spills.
    const char *Interleave = "llvm.loop.interleave.count";
    Loop *L = Analyses.getResult<LoopAnalysis>(F).getLoopFor(I.getParent());
    if (L && !findOptionMDForLoop(L, Interleave))
      addStringMetadataToLoop(L, Interleave, 1);
    Changed = true;
  }
  return Changed;
}

/// Replaces intrinsics on vectors with routines, and removes the declarations of unused routines.
extern "C" void orcjit_shim_call_vector_routines(const TargetMachine *Machine, Module *M,
                                                 const MathsOptions *Options) {
  for (Function &F : *M)
    for (Instruction &I : make_early_inc_range(instructions(F))) {
      auto *Call = dyn_cast<CallInst>(&I);
      if (!Call)
        continue;
      Call->removeFnAttr(VariantsAttribute);
      if (!I.getType()->isVectorTy() || !isa<FPMathOperator>(I))
        continue;
      if (Value *Result = callInPieces(*Call, variantsOf(I, *Machine, Options->routines()))) {
        I.replaceAllUsesWith(Result);
        I.eraseFromParent();
      }
    }
  for (const VectorRoutine &R : Options->routines())
    if (Function *F = M->getFunction(R.Symbol.str()); F && F->isDeclaration() && F->use_empty())
      F->eraseFromParent();
}
