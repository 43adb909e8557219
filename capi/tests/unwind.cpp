// A C++ host walks the stack and throws through JIT'd frames, one of which has a cleanup. It is
// linked with each of several unwinders, and exits with 0 if that one sees the frames.
#include "orcjit.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unwind.h>

namespace {
const char Ir[] = R"(
  declare i32 @__gxx_personality_v0(...)
  define void @cleaning(ptr %f, ptr %flag) personality ptr @__gxx_personality_v0 {
    invoke void %f() to label %done unwind label %pad
  done:
    ret void
  pad:
    %exception = landingpad { ptr, i32 } cleanup
    store i32 1, ptr %flag
    resume { ptr, i32 } %exception
  })";

void check(orcjit_error *Error) {
  if (Error) {
    std::puts(orcjit_error_message(Error));
    std::exit(2);
  }
}

int Depth;

[[gnu::noinline]] void measure() {
  Depth = 0;
  _Unwind_Backtrace([](_Unwind_Context *, void *) { return ++Depth, _URC_NO_REASON; }, nullptr);
}
} // namespace

int main() {
  orcjit_jit *Jit;
  orcjit_module *Module;
  orcjit_function Function;
  check(orcjit_jit_new(nullptr, &Jit));
  check(orcjit_jit_add(Jit, "cleaning", Ir, std::strlen(Ir), &Module));
  check(orcjit_module_function(Module, "cleaning", &Function));
  auto Cleaning = reinterpret_cast<void (*)(void (*)(), int *)>(Function);

  measure();
  int Direct = Depth, Cleaned = 0;
  Cleaning(measure, &Cleaned);
  if (Depth <= Direct)
    return 1;
  try {
    Cleaning([] { throw 7; }, &Cleaned);
  } catch (int) {
  }
  orcjit_module_free(Module);
  orcjit_jit_free(Jit);
  return !Cleaned;
}
