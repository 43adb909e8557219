// Runs IR passes. Unlike LLVM's C API, it keeps the analysis managers between modules.
#include "../bytes.h"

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

  Optimizer(TargetMachine *Machine, PipelineTuningOptions Tuning) : Builder(Machine, Tuning) {
    Builder.registerModuleAnalyses(Modules);
    Builder.registerCGSCCAnalyses(CallGraph);
    Builder.registerFunctionAnalyses(Functions);
    Builder.registerLoopAnalyses(Loops);
    Builder.crossRegisterProxies(Loops, Functions, CallGraph, Modules);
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

/// With no module, only checks that `Passes` parses.
extern "C" bool orcjit_shim_optimize(void *Opaque, Module *M, Bytes Passes, Sink Failure) {
  auto &O = *static_cast<Optimizer *>(Opaque);
  // Not kept: the inliner's wrapper gives its passes away when it runs.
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
