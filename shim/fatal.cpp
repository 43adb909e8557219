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
/// Rust's handler. On a compile worker's stack it switches away for good, and elsewhere it returns.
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

/// LLVM keeps the passes in progress in a per-thread list of `PrettyStackTraceEntry` objects, which
/// live on the stack. Whoever abandons a stack must restore the head of that list.
extern "C" const void *orcjit_shim_save_pretty_stack() { return SavePrettyStackState(); }
extern "C" void orcjit_shim_restore_pretty_stack(const void *Saved) {
  RestorePrettyStackState(Saved);
}

/// Writes one line for each pass in progress, innermost first.
extern "C" void orcjit_shim_print_pretty_stack(Sink Out) {
  auto *Entry = static_cast<const PrettyStackTraceEntry *>(SavePrettyStackState());
  for (; Entry; Entry = Entry->getNextEntry()) {
    std::string Line;
    raw_string_ostream OS(Line);
    Entry->print(OS);
    Out.put(Line);
  }
}

/// Reports a failed allocation in a Rust callback as if it were LLVM's, so that it is contained
/// too.
extern "C" [[noreturn]] void orcjit_shim_out_of_memory() {
  report_bad_alloc_error("Allocation failed");
}
