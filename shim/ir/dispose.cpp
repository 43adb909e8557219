// Frees a module. For a large one that takes over half as long as baseline code takes to generate.
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

extern "C" void orcjit_shim_dispose_module(llvm::Module *M) {
  // Each instruction with metadata has an entry in one table of the context's, which a large module
  // makes too large for the CPU's caches. Destructors would wait for one entry at a time. In a
  // tight loop the CPU fetches several at once, which saves a fifth of the time.
  constexpr size_t ManyFunctions = 500;
  if (M->size() >= ManyFunctions)
    for (llvm::Function &F : *M) {
      for (llvm::Instruction &I : instructions(F))
        I.getMetadata(llvm::LLVMContext::MD_tbaa);
      F.dropAllReferences();
    }
  delete M;
}
