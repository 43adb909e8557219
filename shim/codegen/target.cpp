// What LLVM knows of targets, CPUs and features.
#include "../bytes.h"
#include "../versions.h"

#include "llvm/IR/DataLayout.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
using namespace orcjit;

#define INITIALIZE(Name)                                                                           \
  LLVMInitialize##Name##TargetInfo();                                                              \
  LLVMInitialize##Name##Target();                                                                  \
  LLVMInitialize##Name##TargetMC();                                                                \
  LLVMInitialize##Name##AsmPrinter();                                                              \
  LLVMInitialize##Name##AsmParser()

extern "C" void orcjit_shim_initialize_targets() {
#ifdef ORCJIT_HAS_X86
  INITIALIZE(X86);
#endif
#ifdef ORCJIT_HAS_AARCH64
  INITIALIZE(AArch64);
#endif
}

namespace {
std::unique_ptr<MCSubtargetInfo> subtarget(Bytes TripleName, StringRef Cpu, StringRef Features) {
  Triple TT(TripleName.str());
  std::string Unused;
  const Target *T = TargetRegistry::lookupTarget(tripleArgument(TT), Unused);
  return std::unique_ptr<MCSubtargetInfo>(
      T ? T->createMCSubtargetInfo(subtargetTriple(TT), Cpu, Features) : nullptr);
}
} // namespace

/// Lists the valid names. False if this LLVM was built without the target.
extern "C" bool orcjit_shim_target_names(Bytes TripleName, Sink Cpus, Sink Features) {
  auto Info = subtarget(TripleName, "", "");
  if (!Info)
    return false;
  for (const auto &Cpu : Info->getAllProcessorDescriptions())
    Cpus.put(keyOf(Cpu));
  for (const auto &Feature : Info->getAllProcessorFeatures())
    Features.put(keyOf(Feature));
  return true;
}

/// Whether a name is a CPU's, or an alias that the list leaves out.
extern "C" bool orcjit_shim_is_cpu(Bytes TripleName, Bytes Cpu) {
  auto Info = subtarget(TripleName, "", "");
  return Info && Info->isCPUStringValid(Cpu.str());
}

/// Lists the features that are on, implied ones too. LLVM warns on stderr of an unknown name.
extern "C" void orcjit_shim_enabled_features(Bytes TripleName, Bytes Cpu, Bytes Features,
                                             Sink Out) {
  if (auto Info = subtarget(TripleName, Cpu.str(), Features.str()))
    for (const auto &Feature : Info->getAllProcessorFeatures())
      if (Info->hasFeature(Feature.Value))
        Out.put(keyOf(Feature));
}

extern "C" void orcjit_shim_normalize_triple(Bytes TripleName, Sink Out) {
  Out.put(Triple::normalize(TripleName.str()));
}

/// LLVM's C API ends the process on a malformed layout.
extern "C" bool orcjit_shim_check_layout(Bytes Layout, Sink Failure) {
  auto Parsed = DataLayout::parse(Layout.str());
  return Parsed ? true : Failure.fail(Parsed.takeError());
}
