// What a Mach-O graph needs besides JITLink's own passes.
#pragma once

#include "llvm/ExecutionEngine/JITLink/JITLink.h"

namespace orcjit {

/// Does nothing for other formats.
void addMachOPasses(llvm::jitlink::LinkGraph &G, llvm::jitlink::PassConfiguration &Passes);

} // namespace orcjit
