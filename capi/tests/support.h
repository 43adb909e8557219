// What the C tests share.
#pragma once
#define _POSIX_C_SOURCE 200809L
#undef NDEBUG
#include <assert.h>
#include <orcjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void expect(int line, orcjit_error *error, uint32_t kind, const char *text) {
  if (orcjit_error_kind(error) != kind || !strstr(orcjit_error_message(error), text)) {
    fprintf(stderr, "line %d: expected kind %u with \"%s\", got %u: %s\n", line, kind, text,
            orcjit_error_kind(error), orcjit_error_message(error));
    exit(1);
  }
  orcjit_error_free(error);
}
#define OK(call) expect(__LINE__, call, 0, "")
#define FAILS(call, kind, text) expect(__LINE__, call, ORCJIT_ERROR_##kind, text)
#define IS_NULL(name, call) FAILS(call, ARGUMENT, "`" name "` is null")

static const char ONE[] = "define i32 @f() { ret i32 1 }";

static inline orcjit_module *add(const orcjit_jit *jit, const char *ir) {
  orcjit_module *module;
  OK(orcjit_jit_add(jit, "test.ll", ir, strlen(ir), &module));
  return module;
}

static inline int call(const orcjit_module *module, const char *name) {
  orcjit_function function;
  OK(orcjit_module_function(module, name, &function));
  return ((int (*)(void))function)();
}

static inline size_t loaded(const orcjit_jit *jit) {
  size_t count;
  OK(orcjit_jit_stat(jit, "modules", &count));
  return count;
}
