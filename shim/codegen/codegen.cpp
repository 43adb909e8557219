// Creates target machines with options that LLVM's C API lacks, and code generation pipelines that
// can be run on more than one module.
#include "../bytes.h"
#include "../versions.h"
#include "../workarounds/sign_extensions.h"
#include "switches.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace orcjit;

namespace {
struct Emitter {
  SmallVector<char, 0> Buffer;
  raw_svector_ostream Stream{Buffer};
  std::optional<legacy::PassManager> Passes{std::in_place};
};

/// Mirrored in src/ffi/machine.rs, which gives the reason for each.
struct MachineOptions {
  uint32_t Level;
  bool LargeCodeModel, EmulatedTLS, UseInitArray, AlwaysEmitDwarfUnwind;
};
static_assert(sizeof(MachineOptions) == 8);
} // namespace

/// Creates a machine for position-independent code.
extern "C" TargetMachine *orcjit_shim_machine_new(const Target *T, Bytes TripleName, Bytes Cpu,
                                                  Bytes Features, const MachineOptions *Wanted) {
  TargetOptions Options;
  Options.EmulatedTLS = Wanted->EmulatedTLS;
  Options.UseInitArray = Wanted->UseInitArray;
  if (Wanted->AlwaysEmitDwarfUnwind)
    Options.MCOptions.EmitDwarfUnwind = EmitDwarfUnwindType::Always;
  return T->createTargetMachine(tripleArgument(Triple(TripleName.str())), Cpu.str(), Features.str(),
                                Options, Reloc::PIC_,
                                Wanted->LargeCodeModel ? CodeModel::Large : CodeModel::Small,
                                static_cast<CodeGenOptLevel>(Wanted->Level));
}

extern "C" void *orcjit_shim_emitter_new(TargetMachine *Machine, bool Assembly) {
  auto E = std::make_unique<Emitter>();
  E->Passes->add(new TargetLibraryInfoWrapperPass(Machine->getTargetTriple()));
  bool IsLevel0 = Machine->getOptLevel() == CodeGenOptLevel::None;
  if (IsLevel0)
    E->Passes->add(new SmallSwitchExpansion());
  if (Machine->getTargetTriple().isAArch64())
    E->Passes->add(new SignExtensionGuard(IsLevel0));
  auto Kind = Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  if (Machine->addPassesToEmitFile(*E->Passes, E->Stream, nullptr, Kind))
    return nullptr;
  return E.release();
}

extern "C" void orcjit_shim_emitter_free(void *E) { delete static_cast<Emitter *>(E); }

extern "C" void orcjit_shim_emit(void *Opaque, Module *M, Sink Out) {
  auto &E = *static_cast<Emitter *>(Opaque);
  E.Buffer.clear();
  E.Passes->run(*M);
  Out.put(StringRef(E.Buffer.data(), E.Buffer.size()));
}

/// Emits a module and frees the emitter. The assembly printer only flushes its text when it is
/// destroyed.
extern "C" void orcjit_shim_emit_and_free(void *Opaque, Module *M, Sink Out) {
  std::unique_ptr<Emitter> E(static_cast<Emitter *>(Opaque));
  E->Passes->run(*M);
  E->Passes.reset();
  Out.put(StringRef(E->Buffer.data(), E->Buffer.size()));
}
