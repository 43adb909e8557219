// Compiles IR that calls back into this program, runs it, and shows an error.
#include <orcjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char IR[] = "declare i32 @twice(i32)\n"
                         "define i32 @add_twice(i32 %a, i32 %b) {\n"
                         "  %t = call i32 @twice(i32 %b)\n"
                         "  %s = add i32 %a, %t\n"
                         "  ret i32 %s\n"
                         "}\n";

static int twice(int x) { return 2 * x; }

static void check(orcjit_error *error) {
  if (error) {
    fprintf(stderr, "error: %s\n", orcjit_error_message(error));
    orcjit_error_free(error);
    exit(1);
  }
}

int main(void) {
  orcjit_jit *jit;
  check(orcjit_jit_new(NULL, &jit));

  // Nothing defines `twice` yet. The JIT is as good as before.
  orcjit_module *module;
  orcjit_error *error = orcjit_jit_add(jit, "hello.ll", IR, strlen(IR), &module);
  if (orcjit_error_kind(error) == ORCJIT_ERROR_MISSING_SYMBOLS)
    printf("missing: %s\n", orcjit_error_symbol(error, 0));
  orcjit_error_free(error);

  check(orcjit_jit_define_function(jit, "twice", (orcjit_function)twice));
  check(orcjit_jit_add(jit, "hello.ll", IR, strlen(IR), &module));

  orcjit_function add_twice;
  check(orcjit_module_function(module, "add_twice", &add_twice));
  printf("add_twice(2, 20) = %d\n", ((int (*)(int, int))add_twice)(2, 20));

  orcjit_module_free(module);
  orcjit_jit_free(jit);
  return 0;
}
