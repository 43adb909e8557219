// Sets a context's settings aside while we compile in it. The C API only reaches a diagnostic
// handler's callback, and a handler may also be a subclass with state of its own.
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/LLVMContext.h"

using namespace llvm;

namespace {
struct ContextSettings {
  std::unique_ptr<DiagnosticHandler> Handler;
  bool DiscardsValueNames;
};
} // namespace

/// Gives the context a fresh diagnostic handler, and returns its settings from before.
extern "C" void *orcjit_shim_save_context(LLVMContext *Context) {
  auto *Saved =
      new ContextSettings{Context->getDiagnosticHandler(), Context->shouldDiscardValueNames()};
  Context->setDiagnosticHandler(std::make_unique<DiagnosticHandler>());
  return Saved;
}

/// Restores and frees what `orcjit_shim_save_context` returned.
extern "C" void orcjit_shim_restore_context(LLVMContext *Context, void *Opaque) {
  std::unique_ptr<ContextSettings> Saved(static_cast<ContextSettings *>(Opaque));
  Context->setDiagnosticHandler(std::move(Saved->Handler));
  Context->setDiscardValueNames(Saved->DiscardsValueNames);
}
