// Target machines with emulated thread-locals, and a code generator that outlives a module.
#include "../bytes.h"
#include "../versions.h"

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
} // namespace

extern "C" TargetMachine *orcjit_shim_machine_new(Bytes TripleName, Bytes Cpu, Bytes Features,
                                                  uint32_t Level, bool LargeModel) {
  Triple TT(TripleName.str());
  std::string Unused;
  const Target *T = TargetRegistry::lookupTarget(tripleArgument(TT), Unused);
  if (!T)
    return nullptr;
  TargetOptions Options;
  Options.EmulatedTLS = true;
  Options.UseInitArray = true;
  Options.MCOptions.EmitDwarfUnwind = EmitDwarfUnwindType::Always;
  auto *Machine = T->createTargetMachine(
      tripleArgument(TT), Cpu.str(), Features.str(), Options, Reloc::PIC_,
      LargeModel ? CodeModel::Large : CodeModel::Small, static_cast<CodeGenOptLevel>(Level));
  // AArch64's default at -O0. It never finishes on some vectors, such as <3 x i8>.
  if (Machine)
    Machine->setGlobalISel(false);
  return Machine;
}

extern "C" void *orcjit_shim_emitter_new(TargetMachine *Machine, bool Assembly) {
  auto E = std::make_unique<Emitter>();
  E->Passes->add(new TargetLibraryInfoWrapperPass(Machine->getTargetTriple()));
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

/// The assembly printer buffers its text until it is destroyed.
extern "C" void orcjit_shim_emit_and_free(void *Opaque, Module *M, Sink Out) {
  std::unique_ptr<Emitter> E(static_cast<Emitter *>(Opaque));
  E->Passes->run(*M);
  E->Passes.reset();
  Out.put(StringRef(E->Buffer.data(), E->Buffer.size()));
}
