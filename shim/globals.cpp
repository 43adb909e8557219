// Properties of globals that LLVM's C API does not reach.
#include "llvm/IR/Function.h"
#include "llvm/IR/GlobalValue.h"

using namespace llvm;

extern "C" void orcjit_shim_set_dso_local(GlobalValue *G, bool Local) { G->setDSOLocal(Local); }

extern "C" bool orcjit_shim_has_comdat(const GlobalValue *G) { return G->hasComdat(); }

extern "C" bool orcjit_shim_is_address_taken(const Function *F) { return F->hasAddressTaken(); }

extern "C" void orcjit_shim_force_unwind_table(Function *F) {
  F->setUWTableKind(UWTableKind::Async);
}
