// The ABI as a C program sees it. What the Python package can reach is tested there.
#include "support.h"

#include <pthread.h>

static void null_arguments(const orcjit_jit *jit) {
  orcjit_options *options = orcjit_options_new();
  orcjit_module *module = add(jit, ONE), *added;
  orcjit_compiler *compiler, *other;
  orcjit_buffer *buffer;
  orcjit_function function;
  const char *text;
  void *address;
  size_t size = 1;
  OK(orcjit_jit_compiler(jit, &compiler));

  IS_NULL("options", orcjit_options_set_cpu(NULL, "generic"));
  IS_NULL("options", orcjit_options_set_opt_level(NULL, 1));
  IS_NULL("cpu", orcjit_options_set_cpu(options, NULL));
  IS_NULL("features", orcjit_options_set_features(options, NULL));
  IS_NULL("passes", orcjit_options_set_passes(options, NULL));
  IS_NULL("path", orcjit_options_set_cache_dir(options, NULL));
  IS_NULL("out", orcjit_jit_new(NULL, NULL));
  IS_NULL("jit", orcjit_jit_add(NULL, "a", ONE, strlen(ONE), &added));
  IS_NULL("name", orcjit_jit_add(jit, NULL, ONE, strlen(ONE), &added));
  IS_NULL("data", orcjit_jit_add(jit, "a", NULL, 1, &added));
  IS_NULL("out", orcjit_jit_add(jit, "a", ONE, strlen(ONE), NULL));
  IS_NULL("names", orcjit_jit_add_all(jit, 1, NULL, NULL, &size, &added));
  IS_NULL("path", orcjit_jit_add_file(jit, NULL, &added));
  IS_NULL("path", orcjit_jit_load_library(jit, NULL));
  IS_NULL("name", orcjit_jit_define_data(jit, NULL, &size));
  IS_NULL("jit", orcjit_jit_compiler(NULL, &other));
  IS_NULL("key", orcjit_jit_describe(jit, NULL, &text));
  IS_NULL("jit", orcjit_jit_stat(NULL, "used", &size));
  IS_NULL("module", orcjit_module_function(NULL, "f", &function));
  IS_NULL("name", orcjit_module_address(module, NULL, &address));
  IS_NULL("module", orcjit_module_run_constructors(NULL));
  IS_NULL("out", orcjit_compiler_new(NULL, NULL, NULL));
  IS_NULL("compiler", orcjit_compiler_object(NULL, "a", ONE, strlen(ONE), &buffer));
  IS_NULL("data", orcjit_compiler_assembly(compiler, "a", NULL, 1, &buffer));
  IS_NULL("compiler", orcjit_compiler_describe(NULL, "cpu", &text));
  FAILS(orcjit_jit_define_function(jit, "nothing", NULL), DEFINE, "null");
  assert(!added && !other && !buffer && !function && !text && !address && !size);
  assert(!orcjit_buffer_data(NULL) && !orcjit_buffer_size(NULL) && !orcjit_error_symbol(NULL, 0));

  orcjit_buffer_free(NULL);
  orcjit_compiler_free(NULL);
  orcjit_jit_free(NULL);
  orcjit_module_free(NULL);
  orcjit_options_free(NULL);
  orcjit_compiler_free(compiler);
  orcjit_module_free(module);
  orcjit_options_free(options);
}

static void bad_arguments(const orcjit_jit *jit) {
  orcjit_module *module;
  const char *text;
  FAILS(orcjit_jit_add(jit, "\xff", ONE, strlen(ONE), &module), ARGUMENT, "not UTF-8");
  FAILS(orcjit_jit_add(jit, "a", ONE, (size_t)-1, &module), ARGUMENT, "length");
  FAILS(orcjit_jit_add_file(jit, "no-such-\xff.ll", &module), IO, "no-such-");
  FAILS(orcjit_jit_describe(jit, "colour", &text), ARGUMENT, "llvm_version");

  // A setter that fails leaves the earlier settings.
  orcjit_options *options = orcjit_options_new();
  orcjit_jit *other;
  OK(orcjit_options_set_cpu(options, "abacus"));
  FAILS(orcjit_options_set_opt_level(options, 4), OPTION, "0 to 3");
  FAILS(orcjit_jit_new(options, &other), OPTION, "abacus");
  orcjit_options_free(options);
}

static void help_names_c_functions(const orcjit_jit *jit) {
  const char *ir = "@p = global ptr @absent  declare void @absent()";
  orcjit_module *module;
  orcjit_function function;
  FAILS(orcjit_jit_add(jit, "a", ir, strlen(ir), &module), MISSING_SYMBOLS,
        "`orcjit_jit_define_function`");
  FAILS(orcjit_jit_add(jit, "a", "MZ", 2, &module), FORMAT, "with `orcjit_jit_load_library`");
  module = add(jit, "@n = global i32 0  define void @f() { store volatile i32 1, ptr @n  ret void }"
                    "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]"
                    "  [{ i32, ptr, ptr } { i32 65535, ptr @f, ptr null }]");
  FAILS(orcjit_module_function(module, "f", &function), CONSTRUCTORS_PENDING,
        "`orcjit_module_run_constructors`");
  orcjit_module_free(module);
}

static void text_needs_no_nul(const orcjit_jit *jit) {
  const char *longer = "define i32 @f() { ret i32 1 }and then this";
  orcjit_module *module;
  OK(orcjit_jit_add(jit, "a", longer, strlen(ONE), &module));
  assert(call(module, "f") == 1);
  orcjit_module_free(module);
}

static void buffers_end_in_a_nul(void) {
  orcjit_compiler *compiler;
  orcjit_buffer *assembly;
  OK(orcjit_compiler_new(NULL, NULL, &compiler));
  OK(orcjit_compiler_assembly(compiler, "a", ONE, strlen(ONE), &assembly));
  orcjit_compiler_free(compiler);
  const char *text = (const char *)orcjit_buffer_data(assembly);
  assert(strlen(text) == orcjit_buffer_size(assembly) && strstr(text, "f:"));
  orcjit_buffer_free(assembly);
}

static void handles_go_in_any_order(void) {
  orcjit_jit *jit;
  OK(orcjit_jit_new(NULL, &jit));
  orcjit_module *callee = add(jit, ONE);
  orcjit_module *caller =
      add(jit, "declare i32 @f()  define i32 @g() { %r = call i32 @f()  ret i32 %r }");
  orcjit_module_free(callee);
  assert(loaded(jit) == 2);
  orcjit_jit_free(jit);
  assert(call(caller, "g") == 1);
  orcjit_module_free(caller);
}

static void *add_and_call(void *jit) {
  for (int round = 0; round < 20; round++) {
    char ir[64];
    snprintf(ir, sizeof ir, "define i32 @f() { ret i32 %d }", round);
    orcjit_module *module = add(jit, ir);
    assert(call(module, "f") == round);
    orcjit_module_free(module);
  }
  return NULL;
}

static void threads_share_a_jit(orcjit_jit *jit) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++)
    assert(pthread_create(&threads[i], NULL, add_and_call, jit) == 0);
  for (int i = 0; i < 4; i++)
    assert(pthread_join(threads[i], NULL) == 0);
}

static void a_watch_outlasts_the_last_module(void) {
  orcjit_jit *jit;
  orcjit_watch *watch;
  OK(orcjit_jit_new(NULL, &jit));
  OK(orcjit_jit_watch(jit, &watch));
  orcjit_module *module = add(jit, ONE);
  orcjit_jit_free(jit);
  assert(orcjit_watch_in_use(watch));
  orcjit_module_free(module);
  assert(!orcjit_watch_in_use(watch) && !orcjit_watch_in_use(NULL));
  orcjit_watch_free(watch);
}

static void this_program_is_its_compile_process(const char *program) {
  orcjit_options *options = orcjit_options_new();
  orcjit_jit *jit;
  orcjit_module *module;
  FAILS(orcjit_options_set_time_limit(options, -1), OPTION, "time limit `-1`");
  OK(orcjit_options_set_time_limit(options, 60));
  OK(orcjit_options_set_memory_limit(options, UINT64_C(1) << 32));
  FAILS(orcjit_jit_new(options, &jit), OPTION, "only a compile process");
  OK(orcjit_options_set_compile_process(options, program));
  OK(orcjit_jit_new(options, &jit));
  FAILS(orcjit_jit_add(jit, "a", "MZ", 2, &module), FORMAT, "with `orcjit_jit_load_library`");
  module = add(jit, ONE);
  assert(call(module, "f") == 1);
  orcjit_module_free(module);
  orcjit_jit_free(jit);
  orcjit_options_free(options);
}

int main(int argc, char **argv) {
  orcjit_serve_compile_process(argc, argv);
  orcjit_jit *jit;
  OK(orcjit_jit_new(NULL, &jit));
  null_arguments(jit);
  bad_arguments(jit);
  help_names_c_functions(jit);
  text_needs_no_nul(jit);
  buffers_end_in_a_nul();
  handles_go_in_any_order();
  threads_share_a_jit(jit);
  a_watch_outlasts_the_last_module();
  this_program_is_its_compile_process(argv[0]);
  assert(loaded(jit) == 0);
  orcjit_jit_free(jit);
  return 0;
}
