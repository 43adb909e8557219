// Runs IR passes. Unlike LLVM's C API, it keeps the analysis managers between modules.
#include "../bytes.h"
#include "maths.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace orcjit;

namespace {
struct Optimizer {
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager CallGraph;
  ModuleAnalysisManager Modules;
  PassBuilder Builder;
  /// The options of the latest run, which are only valid during it.
  MathsOptions Maths{};

  Optimizer(TargetMachine *Machine, PipelineTuningOptions Tuning) : Builder(Machine, Tuning) {
    Builder.registerModuleAnalyses(Modules);
    Builder.registerCGSCCAnalyses(CallGraph);
    Builder.registerFunctionAnalyses(Functions);
    Builder.registerLoopAnalyses(Loops);
    Builder.crossRegisterProxies(Loops, Functions, CallGraph, Modules);
    registerMathsPasses(Builder, *Machine, Maths);
  }
};
} // namespace

extern "C" void *orcjit_shim_optimizer_new(TargetMachine *Machine, bool Vectorize) {
  PipelineTuningOptions Tuning;
  Tuning.LoopVectorization = Tuning.SLPVectorization = Tuning.LoopInterleaving = Vectorize;
  Tuning.CallGraphProfile = false;
  return new Optimizer(Machine, Tuning);
}

extern "C" void orcjit_shim_optimizer_free(void *O) { delete static_cast<Optimizer *>(O); }

/// Runs the pipeline `Passes` on `M`. If `M` is null, this only checks that the pipeline parses.
extern "C" bool orcjit_shim_optimize(void *Opaque, Module *M, Bytes Passes,
                                     const MathsOptions *Maths, Sink Failure) {
  auto &O = *static_cast<Optimizer *>(Opaque);
  O.Maths = *Maths;
  // The pipeline is parsed anew each time, since the inliner's wrapper moves its passes out when it
  // runs.
  ModulePassManager Pipeline;
  if (Error E = O.Builder.parsePassPipeline(Pipeline, Passes.str()))
    return Failure.fail(std::move(E));
  if (M) {
    Pipeline.run(*M, O.Modules);
    O.Loops.clear();
    O.Functions.clear();
    O.CallGraph.clear();
    O.Modules.clear();
  }
  return true;
}
