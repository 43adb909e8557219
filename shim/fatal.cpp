// LLVM's fatal errors, and where in the input they arose.
#include "bytes.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <cstdlib>

using namespace llvm;
using namespace orcjit;

namespace {
/// Does not return on a compile worker.
void (*Contain)(const char *);

void onFatalError(void *, const char *Reason, bool) {
  Contain(Reason);
  // The error is from the host's own use of LLVM, which ends the process when we return.
  fprintf(stderr, "LLVM ERROR: %s\n", Reason);
}

void onBadAlloc(void *, const char *Reason, bool) {
  Contain("LLVM ran out of memory");
  fprintf(stderr, "LLVM ERROR: out of memory\n%s\n", Reason);
  abort();
}
} // namespace

extern "C" void orcjit_shim_catch_fatal_errors(void (*Handler)(const char *)) {
  Contain = Handler;
  remove_fatal_error_handler();
  install_fatal_error_handler(onFatalError);
  remove_bad_alloc_error_handler();
  install_bad_alloc_error_handler(onBadAlloc);
}

extern "C" void orcjit_shim_catch_failed_new() { install_out_of_memory_new_handler(); }

/// LLVM links the passes in progress into a per-thread list of stack objects. Abandoning a stack
/// must reset that list.
extern "C" const void *orcjit_shim_save_activity() { return SavePrettyStackState(); }
extern "C" void orcjit_shim_restore_activity(const void *Saved) { RestorePrettyStackState(Saved); }

/// One line for each pass in progress, innermost first.
extern "C" void orcjit_shim_describe_activity(Sink Out) {
  auto *Entry = static_cast<const PrettyStackTraceEntry *>(SavePrettyStackState());
  for (; Entry; Entry = Entry->getNextEntry()) {
    std::string Line;
    raw_string_ostream OS(Line);
    Entry->print(OS);
    Out.put(Line);
  }
}

/// For a failed allocation of ours while LLVM is on the stack.
extern "C" [[noreturn]] void orcjit_shim_out_of_memory() {
  report_bad_alloc_error("Allocation failed");
}
