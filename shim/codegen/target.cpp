// What LLVM knows of targets, CPUs and features.
#include "../bytes.h"
#include "../versions.h"

#include "llvm/IR/DataLayout.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
using namespace orcjit;

#if defined(_WIN32) && defined(ORCJIT_HAS_AARCH64)
/// Other targets are registered through inkwell. src/ffi/target.rs says why this one is not.
extern "C" void orcjit_shim_register_aarch64() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
  LLVMInitializeAArch64Disassembler();
}
#endif

namespace {
std::unique_ptr<MCSubtargetInfo> subtarget(const Target *T, Bytes TripleName, StringRef Cpu,
                                           StringRef Features) {
  Triple TT(TripleName.str());
  return std::unique_ptr<MCSubtargetInfo>(
      T->createMCSubtargetInfo(subtargetTriple(TT), Cpu, Features));
}
} // namespace

/// Lists the names of the CPUs and features of a target. Returns false if it has no tables of them.
extern "C" bool orcjit_shim_target_names(const Target *T, Bytes TripleName, Sink Cpus,
                                         Sink Features) {
  auto Info = subtarget(T, TripleName, "", "");
  if (!Info)
    return false;
  for (const auto &Cpu : Info->getAllProcessorDescriptions())
    Cpus.put(keyOf(Cpu));
  for (const auto &Feature : Info->getAllProcessorFeatures())
    Features.put(keyOf(Feature));
  return true;
}

/// Tells whether `Cpu` names a CPU. Unlike the list of names, this includes aliases.
extern "C" bool orcjit_shim_is_cpu(const Target *T, Bytes TripleName, Bytes Cpu) {
  auto Info = subtarget(T, TripleName, "", "");
  return Info && Info->isCPUStringValid(Cpu.str());
}

/// Lists the features that are enabled, including implied ones. LLVM prints a warning for an
/// unknown name, so the caller passes none.
extern "C" void orcjit_shim_enabled_features(const Target *T, Bytes TripleName, Bytes Cpu,
                                             Bytes Features, Sink Out) {
  if (auto Info = subtarget(T, TripleName, Cpu.str(), Features.str()))
    for (const auto &Feature : Info->getAllProcessorFeatures())
      if (Info->hasFeature(Feature.Value))
        Out.put(keyOf(Feature));
}

extern "C" void orcjit_shim_normalize_triple(Bytes TripleName, Sink Out) {
  Out.put(Triple::normalize(TripleName.str()));
}

/// Checks that a data layout parses, since LLVM's C API ends the process on one that does not.
extern "C" bool orcjit_shim_check_layout(Bytes Layout, Sink Failure) {
  auto Parsed = DataLayout::parse(Layout.str());
  return Parsed ? true : Failure.fail(Parsed.takeError());
}
