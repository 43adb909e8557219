// Runs IR passes. Unlike LLVM's C API, it keeps the analysis managers between modules.
#include "../bytes.h"
#include "maths.h"

#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace orcjit;

namespace {
struct Optimizer {
  PassInstrumentationCallbacks Callbacks;
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager CallGraph;
  ModuleAnalysisManager Modules;
  PassBuilder Builder;
  /// The options of the latest run, which are only valid during it.
  MathsOptions Maths{};
  OptPassGate *Gate = nullptr;

  Optimizer(TargetMachine *Machine, PipelineTuningOptions Tuning) : Builder(Machine, Tuning) {
    auto instrumentation = [&] { return PassInstrumentationAnalysis(&Callbacks); };
    Functions.registerPass(instrumentation);
    CallGraph.registerPass(instrumentation);
    Modules.registerPass(instrumentation);
    Builder.registerModuleAnalyses(Modules);
    Builder.registerCGSCCAnalyses(CallGraph);
    Builder.registerFunctionAnalyses(Functions);
    Builder.registerLoopAnalyses(Loops);
    Builder.crossRegisterProxies(Loops, Functions, CallGraph, Modules);
    registerMathsPasses(Builder, *Machine, Maths);
  }

  /// The new pass manager does not ask a context's gate by itself. A callback costs time for each
  /// pass, so there is none until the first gate that is enabled. See pause.cpp.
  void obey(OptPassGate &New) {
    if (!Gate && !New.isEnabled())
      return;
    if (!std::exchange(Gate, &New))
      Callbacks.registerShouldRunOptionalPassCallback([this](StringRef Pass, auto) {
        return !Gate->isEnabled() || Gate->shouldRunPass(Pass, "");
      });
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
    O.obey(M->getContext().getOptPassGate());
    Pipeline.run(*M, O.Modules);
    O.Loops.clear();
    O.Functions.clear();
    O.CallGraph.clear();
    O.Modules.clear();
  }
  return true;
}
