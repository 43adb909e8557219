// What a frontend uses: options for one module, runtime libraries, symbols, reports and signatures.
#include "support.h"

static const char GET[] = "@limit = external global i32  declare i32 @abs(i32)"
                          "define i32 @get() nobuiltin { %n = load i32, ptr @limit"
                          "  %r = call i32 @abs(i32 %n) nobuiltin  ret i32 %r }";
static const char INLINES[] = "define internal i32 @inner() { ret i32 4 }"
                              "define i32 @f() { %r = call i32 @inner()  ret i32 %r }";

static orcjit_error *add_with(const orcjit_jit *jit, const orcjit_module_options *options,
                              const char *ir, orcjit_module **out) {
  const char *name = "test.ll";
  const void *data = ir;
  size_t size = strlen(ir);
  return orcjit_jit_add_with(jit, options, 1, &name, &data, &size, out);
}

static uint64_t report(const orcjit_module *module, const char *key) {
  uint64_t value;
  OK(orcjit_module_report(module, key, &value));
  return value;
}

static orcjit_jit *jit_with(orcjit_error *(*set)(orcjit_options *, bool), bool value) {
  orcjit_options *options = orcjit_options_new();
  orcjit_jit *jit;
  OK(set(options, value));
  OK(orcjit_jit_new(options, &jit));
  orcjit_options_free(options);
  return jit;
}

static orcjit_module *add_as_object(const orcjit_jit *jit, const char *ir) {
  orcjit_compiler *compiler;
  orcjit_buffer *object;
  orcjit_module *module;
  OK(orcjit_jit_compiler(jit, &compiler));
  OK(orcjit_compiler_object(compiler, "a", ir, strlen(ir), &object));
  OK(orcjit_jit_add(jit, "a.o", orcjit_buffer_data(object), orcjit_buffer_size(object), &module));
  orcjit_buffer_free(object);
  orcjit_compiler_free(compiler);
  return module;
}

static uint64_t functions_left(const orcjit_jit *jit, const orcjit_module_options *options) {
  orcjit_module *module;
  OK(add_with(jit, options, INLINES, &module));
  assert(call(module, "f") == 4);
  uint64_t count = report(module, "llvm_functions");
  orcjit_module_free(module);
  return count;
}

static void a_module_has_its_own_level_and_passes(const orcjit_jit *jit) {
  orcjit_module_options *options = orcjit_module_options_new();
  orcjit_module *module;
  assert(functions_left(jit, NULL) == 1 && functions_left(jit, options) == 1);
  OK(orcjit_module_options_set_opt_level(options, 0));
  FAILS(orcjit_module_options_set_opt_level(options, 4), OPTION, "0 to 3");
  assert(functions_left(jit, options) == 2);
  OK(orcjit_module_options_set_passes(options, "cgscc(inline),globaldce"));
  assert(functions_left(jit, options) == 1);
  OK(orcjit_module_options_set_passes(options, "no-such-pass"));
  FAILS(add_with(jit, options, ONE, &module), OPTION, "no-such-pass");
  orcjit_module_options_free(options);
}

typedef struct {
  int limit, released;
} Scope;

static const void *resolve(void *scope, const char *name) {
  assert(!((Scope *)scope)->released);
  return strcmp(name, "limit") == 0 ? &((Scope *)scope)->limit : NULL;
}

static void release(void *scope) { ((Scope *)scope)->released++; }

static void a_resolver_binds_names_for_one_module(const orcjit_jit *jit) {
  Scope first = {-7, 0}, second = {8, 0}, refused = {0, 0};
  orcjit_module_options *options = orcjit_module_options_new();
  orcjit_module *seven, *eight, *none;
  OK(orcjit_module_options_set_resolver(options, resolve, &first, release));
  OK(add_with(jit, options, GET, &seven));
  OK(orcjit_module_options_set_resolver(options, resolve, &second, NULL));
  IS_NULL("resolver", orcjit_module_options_set_resolver(options, NULL, &refused, release));
  IS_NULL("options", orcjit_module_options_set_resolver(NULL, resolve, &refused, release));
  OK(add_with(jit, options, GET, &eight));
  FAILS(add_with(jit, NULL, GET, &none), MISSING_SYMBOLS, "limit");
  assert(call(seven, "get") == 7 && call(eight, "get") == 8);
  orcjit_module_options_free(options);
  orcjit_module_free(seven);
  orcjit_module_free(eight);
  assert(first.released == 1 && second.released == 0 && refused.released == 2);
}

static void a_lazy_module_keeps_its_resolver(void) {
  orcjit_jit *jit = jit_with(orcjit_options_set_lazy, true);
  Scope scope = {3, 0};
  orcjit_module_options *options = orcjit_module_options_new();
  orcjit_module *module;
  orcjit_buffer *signature;
  OK(orcjit_module_options_set_resolver(options, resolve, &scope, release));
  OK(add_with(jit, options, GET, &module));
  orcjit_module_options_free(options);
  orcjit_jit_free(jit);
  OK(orcjit_module_signature(module, "get", &signature));
  orcjit_buffer_free(signature);
  assert(report(module, "llvm_functions") == 0);
  assert(call(module, "get") == 3 && !scope.released && report(module, "llvm_functions") == 1);
  orcjit_module_free(module);
  assert(scope.released == 1);
}

static void the_baseline_generator_says_what_it_left(void) {
  orcjit_jit *jit = jit_with(orcjit_options_set_baseline, true);
  const char *ir = "define i32 @f() { ret i32 6 }  define half @g(half %x) { ret half %x }";
  orcjit_module *module;
  OK(orcjit_jit_add(jit, "m.ll", ir, strlen(ir), &module));
  assert(call(module, "f") == 6 && report(module, "baseline_functions") == 1);
  assert(report(module, "fallback_type") == 1 && report(module, "fallback_size") == 0);
  orcjit_module_free(module);
  orcjit_jit_free(jit);
}

static void a_runtime_library_is_inlined(void) {
  const char *runtime = "define i32 @twice(i32 %n) { %r = shl i32 %n, 1  ret i32 %r }";
  const char *query =
      "declare i32 @twice(i32)  define i32 @q() { %r = call i32 @twice(i32 21)  ret i32 %r }";
  orcjit_jit *jit;
  size_t before, after;
  OK(orcjit_jit_new(NULL, &jit));
  FAILS(orcjit_jit_add_inlinable(jit, "bad.ll", "define i32", 10), PARSE, "bad.ll");
  OK(orcjit_jit_add_inlinable(jit, "runtime.ll", runtime, strlen(runtime)));
  OK(orcjit_jit_stat(jit, "used", &before));
  orcjit_module *module = add(jit, query);
  assert(call(module, "q") == 42);
  orcjit_module_free(module);
  // Had the query called the helper, the library would have compiled it, and would still hold it.
  OK(orcjit_jit_stat(jit, "used", &after));
  assert(after == before);
  void *twice;
  OK(orcjit_jit_address(jit, "twice", &twice));
  OK(orcjit_jit_stat(jit, "used", &after));
  assert(after > before);
  orcjit_jit_free(jit);
}

static void weak_definitions_are_shared_on_request(void) {
  for (int share = 0; share < 2; share++) {
    orcjit_jit *jit = jit_with(orcjit_options_set_share_weak, share);
    const char *ir = "@slot = common global ptr null";
    orcjit_module *older = add(jit, ir), *newer = add(jit, ir);
    void *first, *second, *found;
    OK(orcjit_module_address(older, "slot", &first));
    OK(orcjit_module_address(newer, "slot", &second));
    OK(orcjit_jit_address(jit, "slot", &found));
    assert((first == second) == share && found == second);
    orcjit_module_free(older);
    orcjit_module_free(newer);
    FAILS(orcjit_jit_address(jit, "slot", &found), NOT_FOUND, "slot");
    orcjit_jit_free(jit);
  }
}

static void symbols_are_listed_and_found(const orcjit_jit *jit) {
  orcjit_module *module = add(jit, "@n = global i64 0  define i32 @f() { ret i32 1 }");
  orcjit_symbols *symbols;
  orcjit_symbol *found, *none;
  void *address;
  OK(orcjit_module_symbols(module, &symbols));
  OK(orcjit_module_address(module, "n", &address));
  orcjit_module_free(module);

  const orcjit_symbol *f = orcjit_symbols_get(symbols, 0), *n = orcjit_symbols_get(symbols, 1);
  assert(orcjit_symbols_count(symbols) == 2 && !orcjit_symbols_get(symbols, 2));
  assert(!strcmp(orcjit_symbol_name(f), "f") && !strcmp(orcjit_symbol_name(n), "n"));
  assert(orcjit_symbol_address(n) == address && orcjit_symbol_size(n) == 8);

  const char *end = (const char *)orcjit_symbol_address(f) + orcjit_symbol_size(f);
  OK(orcjit_jit_symbol_at(jit, end - 1, &found));
  OK(orcjit_jit_symbol_at(jit, end, &none));
  assert(!none && orcjit_symbol_address(found) == orcjit_symbol_address(f));
  OK(orcjit_jit_symbol_at(jit, NULL, &none));
  orcjit_symbols_free(symbols);

  // The symbol alone keeps its module.
  assert(!none && !strcmp(orcjit_module_name(orcjit_symbol_module(found)), "test.ll"));
  assert(call(orcjit_symbol_module(found), "f") == 1 && loaded(jit) == 1);
  orcjit_symbol_free(found);
  assert(loaded(jit) == 0);
}

static void sections_are_read(const orcjit_jit *jit) {
  orcjit_module *module =
      add(jit, "declare void @llvm.experimental.stackmap(i64, i32, ...)  define void @f() {"
               "  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)  ret void }");
  const void *data;
  size_t size;
  OK(orcjit_module_section(module, ".llvm_stackmaps", &data, &size));
  // The version, and the sizes of the header, one function and one record.
  assert(*(const uint8_t *)data == 3 && size == 16 + 24 + 24);
  OK(orcjit_module_section(module, ".absent", &data, &size));
  assert(!data && !size);
  orcjit_module_free(module);
}

static void a_report_has_each_phase(void) {
  char folder[] = "/tmp/orcjit-c-XXXXXX", command[64];
  orcjit_options *options = orcjit_options_new();
  orcjit_jit *jit;
  uint64_t value = 1;
  OK(orcjit_options_set_cache_dir(options, mkdtemp(folder)));
  OK(orcjit_jit_new(options, &jit));
  orcjit_module *compiled = add(jit, ONE), *cached = add(jit, ONE);
  const char *keys[] = {"read_ns", "prepare_ns", "optimize_ns", "generate_ns", "link_ns", "size"};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    assert(report(compiled, keys[i]) > 0);
  assert(report(compiled, "cached") == 0 && report(cached, "cached") == 1);
  FAILS(orcjit_module_report(compiled, "colour", &value), ARGUMENT, "llvm_functions");
  assert(value == 0);
  orcjit_module_free(compiled);
  orcjit_module_free(cached);
  orcjit_jit_free(jit);
  orcjit_options_free(options);
  snprintf(command, sizeof command, "rm -r %s", folder);
  assert(system(command) == 0);
}

static void signatures_are_given_and_checked(const orcjit_jit *jit) {
  orcjit_module *module = add(
      jit,
      "@n = global i64 0  define i64 @f(ptr %p, i8 signext %n) {"
      "  %r = sext i8 %n to i64  ret i64 %r }  define void @v({ i8, float } %s, ...) { ret void }");
  orcjit_module *object = add_as_object(jit, ONE);
  orcjit_buffer *text;
  orcjit_function f;
  OK(orcjit_module_signature(module, "v", &text));
  assert(!strcmp((const char *)orcjit_buffer_data(text), "void ({ i8, float }, ...)"));
  orcjit_buffer_free(text);
  OK(orcjit_module_signature(module, "f", &text));
  const char *signature = (const char *)orcjit_buffer_data(text);
  assert(!strcmp(signature, "i64 (ptr, i8 signext)"));
  OK(orcjit_module_typed_function(module, "f", signature, &f));
  assert(((int64_t (*)(void *, int8_t))f)(NULL, -3) == -3);
  orcjit_buffer_free(text);

  OK(orcjit_module_typed_function(module, "f", " i64( ptr,i8 \t signext ) ", &f));
  FAILS(orcjit_module_typed_function(module, "f", "i64 (ptr, i8 zeroext)", &f), SIGNATURE,
        "defined as `i64 (ptr, i8 signext)`");
  FAILS(orcjit_module_signature(module, "n", &text), SIGNATURE, "data");
  FAILS(orcjit_module_signature(module, "g", &text), NOT_FOUND, "`g`");
  OK(orcjit_module_signature(object, "f", &text));
  assert(!text);
  OK(orcjit_module_typed_function(object, "f", "i32 ()", &f));
  assert(((int (*)(void))f)() == 1);
  orcjit_module_free(module);
  orcjit_module_free(object);
}

static double half(double x) { return x / 2; }

static void calls_of_a_typed_host_function_are_checked(const orcjit_jit *jit) {
  orcjit_module *module;
  OK(orcjit_jit_define_typed_function(jit, "half", "double (double)", (orcjit_function)half));
  OK(orcjit_jit_define_typed_function(jit, "say", "i32 (ptr, ...)", (orcjit_function)printf));
  OK(orcjit_jit_define_function(jit, "untyped", (orcjit_function)half));
  FAILS(
      add_with(jit, NULL,
               "declare i64 @half(i64)  define i64 @f() { %r = call i64 @half(i64 8)  ret i64 %r }",
               &module),
      SIGNATURE, "`double (double)`");
  FAILS(add_with(jit, NULL, "declare void @say()  define void @f() { call void @say()  ret void }",
                 &module),
        SIGNATURE, "`i32 (ptr, ...)`");
  orcjit_module_free(add(
      jit,
      "declare i64 @untyped(i64)  define i64 @f() { %r = call i64 @untyped(i64 8)  ret i64 %r }"));
  module =
      add(jit, "declare double @half(double)  define i32 @f() {"
               "  %h = call double @half(double 8.0)  %r = fptosi double %h to i32  ret i32 %r }");
  assert(call(module, "f") == 4);
  orcjit_module_free(module);
  FAILS(orcjit_jit_define_typed_function(jit, "half", "void ()", abort), DEFINE, "already");
  FAILS(orcjit_jit_define_typed_function(jit, "x", "void ()", NULL), DEFINE, "null");
  FAILS(orcjit_jit_define_typed_function(jit, "x", "void (..., ptr)", abort), ARGUMENT,
        "signature");
}

static void null_arguments(const orcjit_jit *jit) {
  orcjit_module_options *options = orcjit_module_options_new();
  orcjit_module *module = add(jit, ONE), *added;
  orcjit_symbols *symbols;
  orcjit_symbol *symbol;
  orcjit_buffer *buffer;
  orcjit_function function;
  const void *data = jit;
  void *address;
  size_t size = 1;
  uint64_t value;
  IS_NULL("options", orcjit_options_set_share_weak(NULL, true));
  IS_NULL("options", orcjit_module_options_set_opt_level(NULL, 1));
  IS_NULL("options", orcjit_module_options_set_passes(NULL, ""));
  IS_NULL("passes", orcjit_module_options_set_passes(options, NULL));
  IS_NULL("jit", add_with(NULL, options, ONE, &added));
  IS_NULL("out", add_with(jit, options, ONE, NULL));
  IS_NULL("jit", orcjit_jit_add_inlinable(NULL, "a", ONE, strlen(ONE)));
  IS_NULL("name", orcjit_jit_add_inlinable(jit, NULL, ONE, strlen(ONE)));
  IS_NULL("data", orcjit_jit_add_inlinable(jit, "a", NULL, 1));
  IS_NULL("jit", orcjit_jit_address(NULL, "f", &address));
  IS_NULL("name", orcjit_jit_address(jit, NULL, &address));
  IS_NULL("jit", orcjit_jit_symbol_at(NULL, &size, &symbol));
  IS_NULL("out", orcjit_jit_symbol_at(jit, &size, NULL));
  IS_NULL("module", orcjit_module_symbols(NULL, &symbols));
  IS_NULL("out", orcjit_module_section(module, "a", NULL, &size));
  IS_NULL("size", orcjit_module_section(module, "a", &data, NULL));
  assert(!data && !size);
  IS_NULL("module", orcjit_module_section(NULL, "a", &data, &size));
  IS_NULL("name", orcjit_module_section(module, NULL, &data, &size));
  IS_NULL("module", orcjit_module_report(NULL, "size", &value));
  IS_NULL("key", orcjit_module_report(module, NULL, &value));
  IS_NULL("module", orcjit_module_signature(NULL, "f", &buffer));
  IS_NULL("name", orcjit_module_signature(module, NULL, &buffer));
  IS_NULL("module", orcjit_module_typed_function(NULL, "f", "i32 ()", &function));
  IS_NULL("signature", orcjit_module_typed_function(module, "f", NULL, &function));
  IS_NULL("jit", orcjit_jit_define_typed_function(NULL, "x", "void ()", abort));
  IS_NULL("signature", orcjit_jit_define_typed_function(jit, "x", NULL, abort));
  assert(!added && !symbols && !symbol && !buffer && !function && !address && !value);
  assert(!orcjit_module_name(NULL) && !orcjit_symbols_count(NULL) && !orcjit_symbols_get(NULL, 0));
  assert(!orcjit_symbol_name(NULL) && !orcjit_symbol_address(NULL) && !orcjit_symbol_size(NULL));
  assert(!orcjit_symbol_module(NULL));
  orcjit_module_options_free(NULL);
  orcjit_symbols_free(NULL);
  orcjit_symbol_free(NULL);
  orcjit_module_options_free(options);
  orcjit_module_free(module);
}

int main(void) {
  orcjit_jit *jit;
  OK(orcjit_jit_new(NULL, &jit));
  a_module_has_its_own_level_and_passes(jit);
  a_resolver_binds_names_for_one_module(jit);
  a_lazy_module_keeps_its_resolver();
  the_baseline_generator_says_what_it_left();
  a_runtime_library_is_inlined();
  weak_definitions_are_shared_on_request();
  symbols_are_listed_and_found(jit);
  sections_are_read(jit);
  a_report_has_each_phase();
  signatures_are_given_and_checked(jit);
  calls_of_a_typed_host_function_are_checked(jit);
  null_arguments(jit);
  assert(loaded(jit) == 0);
  orcjit_jit_free(jit);
  return 0;
}
