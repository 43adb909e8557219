// FLAGS: -O2 -fPIC
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
static jmp_buf env;
struct pt {
  double x;
  long y;
};
__attribute__((noinline)) static void say(const char *f, ...) {
  va_list a;
  va_start(a, f);
  vprintf(f, a);
  va_end(a);
}
__attribute__((noinline)) static double sum(int n, ...) {
  va_list a;
  va_start(a, n);
  double s = 0;
  while (n--) {
    struct pt p = va_arg(a, struct pt);
    s += p.x * p.y + va_arg(a, double);
  }
  va_end(a);
  return s;
}
__attribute__((noinline)) static void dive(int d) {
  if (d == 50)
    longjmp(env, d);
  dive(d + 1);
  puts("unreachable");
}
static void bye1(void) { puts("atexit 1"); }
static void bye2(void) { puts("atexit 2"); }
__attribute__((destructor)) static void fini(void) { puts("destructor"); }
int main(int argc, char **argv) {
  atexit(bye1);
  atexit(bye2);
  say("argc %d end %d %s %.3f\n", argc, argv[argc] == NULL, "str", 2.5);
  struct pt p = {1.5, 4};
  say("%g\n", sum(6, p, 1., p, 2., p, 3., p, 4., p, 5., p, 6.));
  int r = setjmp(env);
  if (!r)
    dive(0);
  say("longjmp %d\n", r);
}
