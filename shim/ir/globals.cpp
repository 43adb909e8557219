// Properties of globals and other values that LLVM's C API does not reach.
#include "../bytes.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace orcjit;

extern "C" void orcjit_shim_set_dso_local(GlobalValue *G, bool Local) { G->setDSOLocal(Local); }

extern "C" bool orcjit_shim_has_comdat(const GlobalValue *G) { return G->hasComdat(); }

extern "C" bool orcjit_shim_is_address_taken(const Function *F) { return F->hasAddressTaken(); }

extern "C" void orcjit_shim_force_unwind_table(Function *F) {
  F->setUWTableKind(UWTableKind::Async);
}

extern "C" Bytes orcjit_shim_section(const GlobalValue *G) { return Bytes::of(G->getSection()); }

/// Returns the alignment of an alloca, a variable or a function. The C API's result has 32 bits,
/// and an alignment can be 2^32.
extern "C" uint64_t orcjit_shim_alignment(const Value *V) {
  if (auto *Slot = dyn_cast<AllocaInst>(V))
    return Slot->getAlign().value();
  if (auto *Variable = dyn_cast<GlobalVariable>(V))
    return Variable->getAlign().valueOrOne().value();
  auto *F = dyn_cast<Function>(V);
  return F ? F->getAlign().valueOrOne().value() : 1;
}

extern "C" bool orcjit_shim_integer(const Value *V, uint64_t *Out) {
  auto *Integer = dyn_cast<ConstantInt>(V);
  if (Integer)
    *Out = Integer->getLimitedValue();
  return Integer;
}

extern "C" const Value *orcjit_shim_strip_casts(const Value *V) { return V->stripPointerCasts(); }

extern "C" bool orcjit_shim_is_atomic(const Instruction *I) { return I->isAtomic(); }

/// Returns the type of a `byval` parameter of `Owner`, a function or a call, or null if the
/// parameter is not `byval`.
extern "C" Type *orcjit_shim_by_value(const Value *Owner, uint32_t Index) {
  auto *F = dyn_cast<Function>(Owner);
  return F ? F->getParamByValType(Index) : cast<CallBase>(Owner)->getParamByValType(Index);
}

extern "C" bool orcjit_shim_is_thread_local(const GlobalValue *G) { return G->isThreadLocal(); }

extern "C" bool orcjit_shim_has_global(const Module *M, Bytes Name) {
  return M->getNamedValue(Name.str());
}

extern "C" bool orcjit_shim_is_scalable(const Type *T) { return T->isScalableTy(); }

extern "C" uint64_t orcjit_shim_primitive_bits(const Type *T) {
  return T->getPrimitiveSizeInBits().getKnownMinValue();
}

extern "C" bool orcjit_shim_is_local_equivalent(const Value *V) {
  return isa<DSOLocalEquivalent>(V);
}
