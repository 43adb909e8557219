// Places the passes of half.cpp and vector_math.cpp in pipelines.
#include "maths.h"

#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

namespace {
struct MathsPass : PassInfoMixin<MathsPass> {
  const TargetMachine &Machine;
  const MathsOptions &Options;
  /// Whether a vectoriser comes next. Until then, only `errno` is dealt with.
  bool BeforeVectorizer;

  MathsPass(const TargetMachine &Machine, const MathsOptions &Options, bool BeforeVectorizer)
      : Machine(Machine), Options(Options), BeforeVectorizer(BeforeVectorizer) {}

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    bool Changed = BeforeVectorizer && Options.InlineHalf && outlineHalfConversions(F, Machine);
    if (Options.Count) {
      Changed |= dropErrnoInLoops(F, Analyses, Options.routines());
      Changed |= BeforeVectorizer && offerVectorRoutines(F, Analyses, Machine, Options.routines());
    }
    return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>() : PreservedAnalyses::all();
  }
};
} // namespace

Function *orcjit::declarePure(Module &M, StringRef Name, FunctionType *Type) {
  if (GlobalValue *Existing = M.getNamedValue(Name)) {
    auto *F = dyn_cast<Function>(Existing);
    bool Fits = F && F->isDeclaration() && F->getFunctionType() == Type &&
                F->getCallingConv() == CallingConv::C;
    return Fits ? F : nullptr;
  }
  Function *F = Function::Create(Type, GlobalValue::ExternalLinkage, Name, M);
  F->setDoesNotAccessMemory();
  F->setDoesNotThrow();
  F->setWillReturn();
  F->setSpeculatable();
  return F;
}

void orcjit::registerMathsPasses(PassBuilder &Builder, const TargetMachine &Machine,
                                 const MathsOptions &Options) {
  // A call that may write `errno` keeps loads from being hoisted, which is long before vectorising.
  Builder.registerPeepholeEPCallback([&](FunctionPassManager &Passes, OptimizationLevel) {
    if (Options.Count)
      Passes.addPass(MathsPass(Machine, Options, false));
  });
  Builder.registerVectorizerStartEPCallback([&](FunctionPassManager &Passes, OptimizationLevel) {
    if (Options.Count || Options.InlineHalf)
      Passes.addPass(MathsPass(Machine, Options, true));
  });
  Builder.registerPipelineParsingCallback(
      [&](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name != "orcjit-maths")
          return false;
        Passes.addPass(MathsPass(Machine, Options, true));
        return true;
      });
}
