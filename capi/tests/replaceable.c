// Replaceable functions, whose signatures are text.
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static orcjit_module *constant(const orcjit_jit *jit, int value) {
  char ir[64];
  snprintf(ir, sizeof ir, "define i32 @body() { ret i32 %d }", value);
  return add(jit, ir);
}

static orcjit_function entry(const orcjit_replaceable *replaceable) {
  orcjit_function function;
  OK(orcjit_replaceable_function(replaceable, &function));
  return function;
}

// Gives the function the `body` of `module`, and frees the module's handle.
static void replace(const orcjit_replaceable *replaceable, orcjit_module *module,
                    orcjit_replaced **old) {
  OK(orcjit_replaceable_replace(replaceable, module, "body", old));
  orcjit_module_free(module);
}

static void callers_get_the_new_body(const orcjit_jit *jit) {
  orcjit_module *first = constant(jit, 1);
  orcjit_replaceable *answer, *again;
  orcjit_replaced *old;
  OK(orcjit_jit_define_replaceable(jit, "answer", "i32 ()", first, "body", &answer));
  orcjit_module_free(first);
  FAILS(orcjit_jit_declare_replaceable(jit, "answer", "i32 ()", &again), DEFINE, "already");
  orcjit_module *caller =
      add(jit, "declare i32 @answer()  define i32 @ask() { %r = call i32 @answer()  ret i32 %r }");
  int (*direct)(void) = (int (*)(void))entry(answer);
  assert(direct() == 1 && call(caller, "ask") == 1);

  size_t before = loaded(jit);
  replace(answer, constant(jit, 2), &old);
  assert(direct() == 2 && call(caller, "ask") == 2 && loaded(jit) == before + 1);
  orcjit_replaced_unload(old);
  assert(loaded(jit) == before);

  replace(answer, constant(jit, 3), &old);
  orcjit_replaced_free(old);
  replace(answer, constant(jit, 4), NULL);
  replace(answer, constant(jit, 5), &old);
  assert(loaded(jit) == before + 3);

  // The caller alone keeps the function, and an old body's handle may outlast both.
  orcjit_replaceable_free(answer);
  assert(call(caller, "ask") == 5);
  orcjit_module_free(caller);
  orcjit_replaced_unload(old);
  assert(loaded(jit) == 0);
}

static void each_body_and_caller_is_checked(const orcjit_jit *jit) {
  const char *misuse =
      "declare double @f()  define double @g() { %r = call double @f()  ret double %r }";
  orcjit_module *module = add(jit, "@n = global i32 0  define i32 @good() { ret i32 1 }"
                                   "define i64 @wide() { ret i64 2 }"),
                *caller;
  orcjit_replaceable *f;
  orcjit_replaced *old;
  FAILS(orcjit_jit_define_replaceable(jit, "f", "i32 ()", module, "wide", &f), SIGNATURE,
        "`i64 ()`");
  OK(orcjit_jit_define_replaceable(jit, "f", "i32 ()", module, "good", &f));
  FAILS(orcjit_replaceable_replace(f, module, "wide", &old), SIGNATURE, "`i32 ()`");
  FAILS(orcjit_replaceable_replace(f, module, "n", &old), SIGNATURE, "data");
  FAILS(orcjit_replaceable_replace(f, module, "absent", &old), NOT_FOUND, "absent");
  FAILS(orcjit_jit_add(jit, "a", misuse, strlen(misuse), &caller), SIGNATURE, "`i32 ()`");
  assert(!old && ((int (*)(void))entry(f))() == 1);
  orcjit_replaceable_free(f);
  orcjit_module_free(module);
}

static void every_type_is_passed_on(const orcjit_jit *jit) {
  typedef double Sum(bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, int64_t, int64_t *, float,
                     double);
  orcjit_replaceable *sum;
  OK(orcjit_jit_declare_replaceable(jit, "sum",
                                    "double (i1 zeroext, i8 signext, i8 zeroext, i16 signext, i16 "
                                    "zeroext, i32, i64, ptr, float, double)",
                                    &sum));
  replace(sum,
          add(jit,
              "define double @body(i1 %a, i8 signext %b, i8 zeroext %c, i16 %d, i16 zeroext %e,"
              "                    i32 %f, i64 %g, ptr %h, float %i, double %j) {"
              "  %A = zext i1 %a to i64  %B = sext i8 %b to i64  %C = zext i8 %c to i64"
              "  %D = sext i16 %d to i64  %E = zext i16 %e to i64  %F = sext i32 %f to i64"
              "  %H = load i64, ptr %h  %I = fpext float %i to double"
              "  %s1 = add i64 %A, %B  %s2 = add i64 %s1, %C  %s3 = add i64 %s2, %D"
              "  %s4 = add i64 %s3, %E  %s5 = add i64 %s4, %F  %s6 = add i64 %s5, %g"
              "  %s7 = add i64 %s6, %H  %s8 = sitofp i64 %s7 to double"
              "  %s9 = fadd double %s8, %I  %r = fadd double %s9, %j  ret double %r }"),
          NULL);
  int64_t last = 7;
  assert(((Sum *)entry(sum))(true, -2, 200, -300, 60000, -5, INT64_C(1) << 40, &last, 0.5f, 0.25) ==
         1 - 2 + 200 - 300 + 60000 - 5 + (INT64_C(1) << 40) + 7 + 0.75);
  orcjit_replaceable_free(sum);
}

static void bad_signatures_are_refused(const orcjit_jit *jit) {
  const char *bad[] = {"",
                       "i32",
                       "()",
                       "i32 (",
                       "i32 )(",
                       "i32 (void)",
                       "i32 (,)",
                       "i32 (i32,)",
                       "int (int)",
                       "i32 (i8)",
                       "i32 (i33)",
                       "i32 (i32 signext)",
                       "i32 (ptr byval)",
                       "i32 (ptr, ...)",
                       "fastcc i32 ()",
                       "{ i32, i32 } ()",
                       "i32 (<4 x float>)",
                       "i32 () ()",
                       "i32 () nounwind",
                       "i32 (i32 %x)",
                       "void () { ret void } define void @other()",
                       "i32 (\xff)"};
  orcjit_replaceable *f;
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    FAILS(orcjit_jit_declare_replaceable(jit, "f", bad[i], &f), ARGUMENT, "signature");
  FAILS(orcjit_jit_declare_replaceable(jit, "f", "i8 ()", &f), ARGUMENT, "i8 signext, i8 zeroext");
  FAILS(orcjit_jit_declare_replaceable(jit, "", "void ()", &f), DEFINE, "empty");
  assert(!f && loaded(jit) == 0);
}

static orcjit_module *parity(const orcjit_jit *jit, const char *other, const char *at_zero) {
  char ir[400];
  snprintf(ir, sizeof ir,
           "declare i1 @%s(i32)  define i1 @body(i32 %%n) { %%z = icmp eq i32 %%n, 0"
           "  br i1 %%z, label %%done, label %%more  done: ret i1 %s"
           "  more: %%m = sub i32 %%n, 1  %%r = call i1 @%s(i32 %%m)  ret i1 %%r }",
           other, at_zero, other);
  return add(jit, ir);
}

static void functions_that_call_each_other_unload(const orcjit_jit *jit) {
  for (int round = 0; round < 2; round++) {
    orcjit_replaceable *even, *odd;
    OK(orcjit_jit_declare_replaceable(jit, "even", "i1 zeroext (i32)", &even));
    OK(orcjit_jit_declare_replaceable(jit, "odd", "i1 zeroext (i32)", &odd));
    replace(even, parity(jit, "odd", "true"), NULL);
    replace(odd, parity(jit, "even", "false"), NULL);
    bool (*is_even)(int) = (bool (*)(int))entry(even);
    assert(is_even(10) && !is_even(7));
    orcjit_replaceable_free(even);
    orcjit_replaceable_free(odd);
    assert(loaded(jit) == 0);
  }
}

static void a_call_with_no_body_aborts_with_the_name(const orcjit_jit *jit) {
  orcjit_replaceable *later;
  OK(orcjit_jit_declare_replaceable(jit, "later", "void ()", &later));
  orcjit_function function = entry(later);
  FILE *log = tmpfile();
  pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(fileno(log), STDERR_FILENO);
    function();
    _exit(0);
  }
  int status;
  char line[200];
  assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
  rewind(log);
  assert(fgets(line, sizeof line, log) && strstr(line, "`later`"));
  fclose(log);
  orcjit_replaceable_free(later);
}

enum { LAST = 10 };

static void *call_until_the_last_body(void *replaceable) {
  int (*function)(void) = (int (*)(void))entry(replaceable);
  for (int seen = 0; seen < LAST;) {
    int now = function();
    assert(now >= seen);
    seen = now;
  }
  return NULL;
}

static void a_body_is_swapped_under_a_caller(const orcjit_jit *jit) {
  orcjit_replaceable *f;
  orcjit_replaced *old[LAST];
  pthread_t thread;
  OK(orcjit_jit_declare_replaceable(jit, "f", "i32 ()", &f));
  replace(f, constant(jit, 0), NULL);
  size_t before = loaded(jit);
  assert(pthread_create(&thread, NULL, call_until_the_last_body, f) == 0);
  for (int i = 0; i < LAST; i++)
    replace(f, constant(jit, i + 1), &old[i]);
  assert(pthread_join(thread, NULL) == 0);
  for (int i = 0; i < LAST; i++)
    orcjit_replaced_unload(old[i]);
  assert(loaded(jit) == before);
  orcjit_replaceable_free(f);
}

static void null_arguments(const orcjit_jit *jit) {
  orcjit_module *module = constant(jit, 1);
  orcjit_replaceable *f;
  orcjit_replaced *old;
  orcjit_function function;
  IS_NULL("jit", orcjit_jit_declare_replaceable(NULL, "f", "i32 ()", &f));
  IS_NULL("name", orcjit_jit_declare_replaceable(jit, NULL, "i32 ()", &f));
  IS_NULL("signature", orcjit_jit_declare_replaceable(jit, "f", NULL, &f));
  IS_NULL("out", orcjit_jit_declare_replaceable(jit, "f", "i32 ()", NULL));
  IS_NULL("module", orcjit_jit_define_replaceable(jit, "f", "i32 ()", NULL, "body", &f));
  IS_NULL("body", orcjit_jit_define_replaceable(jit, "f", "i32 ()", module, NULL, &f));
  OK(orcjit_jit_declare_replaceable(jit, "f", "i32 ()", &f));
  IS_NULL("replaceable", orcjit_replaceable_function(NULL, &function));
  IS_NULL("replaceable", orcjit_replaceable_replace(NULL, module, "body", &old));
  IS_NULL("module", orcjit_replaceable_replace(f, NULL, "body", &old));
  IS_NULL("body", orcjit_replaceable_replace(f, module, NULL, &old));
  assert(!function && !old);
  orcjit_replaceable_free(NULL);
  orcjit_replaced_free(NULL);
  orcjit_replaced_unload(NULL);
  orcjit_replaceable_free(f);
  orcjit_module_free(module);
}

int main(void) {
  orcjit_jit *jit;
  OK(orcjit_jit_new(NULL, &jit));
  callers_get_the_new_body(jit);
  each_body_and_caller_is_checked(jit);
  every_type_is_passed_on(jit);
  bad_signatures_are_refused(jit);
  functions_that_call_each_other_unload(jit);
  a_call_with_no_body_aborts_with_the_name(jit);
  a_body_is_swapped_under_a_caller(jit);
  null_arguments(jit);
  assert(loaded(jit) == 0);
  orcjit_jit_free(jit);
  return 0;
}
