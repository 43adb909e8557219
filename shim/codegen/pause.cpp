// Lets a compile stop between two passes, where LLVM holds no lock.
#include "../versions.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/OptBisect.h"

using namespace llvm;

namespace {
/// Most of the code generator's passes ask the context's gate whether they should run. The
/// optimiser asks it too, in optimizer.cpp.
struct PausingGate final : OptPassGate {
  void (*Pause)();

  explicit PausingGate(void (*Pause)()) : Pause(Pause) {}
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef, StringRef) ORCJIT_SINCE_LLVM_21(const) override {
    Pause();
    return true;
  }
};
} // namespace

/// Has `Pause` called between the passes that run in `Context`, and wherever it yields. Every call
/// must pass the same function.
extern "C" void orcjit_shim_pause_between_passes(LLVMContext *Context, void (*Pause)()) {
  // The gate is never freed, since a compile may be using it when `exit` destroys statics.
  static auto *Gate = new PausingGate(Pause);
  Context->setOptPassGate(*Gate);
  Context->setYieldCallback([](LLVMContext *, void *) { Gate->Pause(); }, nullptr);
}
