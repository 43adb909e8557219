// What the passes for vector maths and for `half` share. src/compile/optimize/maths.rs says when
// each runs.
#pragma once

#include "../bytes.h"

#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace orcjit {

/// A vector version of one of libm's functions. Mirrored in src/ffi/maths.rs, which describes it.
struct VectorRoutine {
  Bytes Scalar, Symbol, Features;
  uint32_t Arguments, Lanes;
  bool IsDouble, IsScalable;
};
static_assert(sizeof(VectorRoutine) == 64);

/// What one job wants done ahead of the vectorisers. Mirrored in src/ffi/maths.rs.
struct MathsOptions {
  const VectorRoutine *Routines;
  size_t Count;
  bool InlineHalf;

  llvm::ArrayRef<VectorRoutine> routines() const { return {Routines, Count}; }
};
static_assert(sizeof(MathsOptions) == 24);

/// The attribute of a call that tells the vectorisers of its callee's vector versions.
inline constexpr llvm::StringLiteral VariantsAttribute = "vector-function-abi-variant";

inline bool hasFeatures(const llvm::TargetMachine &Machine, const llvm::Function &F,
                        llvm::StringRef Features) {
  return Machine.getSubtargetImpl(F)->checkFeatures(Features);
}

/// Declares a function that only computes its result. Returns null if the name means something else
/// in this module.
llvm::Function *declarePure(llvm::Module &M, llvm::StringRef Name, llvm::FunctionType *Type);

// Each of these returns whether it changed the function.
bool outlineHalfConversions(llvm::Function &F, const llvm::TargetMachine &Machine);
bool dropErrnoInLoops(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses,
                      llvm::ArrayRef<VectorRoutine> Routines);
bool offerVectorRoutines(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses,
                         const llvm::TargetMachine &Machine,
                         llvm::ArrayRef<VectorRoutine> Routines);

/// Makes those three a part of LLVM's default pipelines, and a pass named `orcjit-maths` for other
/// pipelines. `Options` is read whenever a pipeline is parsed or run.
void registerMathsPasses(llvm::PassBuilder &Builder, const llvm::TargetMachine &Machine,
                         const MathsOptions &Options);

} // namespace orcjit
