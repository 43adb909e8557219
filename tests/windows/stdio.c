// The C runtime as its headers present it: inline stdio, POSIX names, stack probes and cookies.
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static jmp_buf back;
__attribute__((common)) char odd[24];
__attribute__((weak)) int absent(void);
__attribute__((weak)) int fallback(void) { return 4; }

__attribute__((section("list$a"))) int first = 0;
__attribute__((section("list$z"))) int last = 0;
__attribute__((section("list$n"))) int second = 20;
__attribute__((section("list$m"))) int between = 1;

__attribute__((noinline)) static void leap(int depth) {
  volatile char frame[100000];
  frame[0] = (char)depth;
  if (depth == 0)
    longjmp(back, 7);
  leap(depth - 1);
  puts(frame[0] ? "not reached" : "");
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void bye(void) { puts("bye"); }

int main(void) {
  char text[8];
  int numbers[3];
  int length = snprintf(text, sizeof text, "%s-%d", "abcde", 123);
  sscanf("3 1 2", "%d %d %d", numbers, numbers + 1, numbers + 2);
  qsort(numbers, 3, sizeof *numbers, compare);
  printf("%d %s %d%d%d %.2f\n", length, strdup(text), numbers[0], numbers[1], numbers[2], sqrt(length));
#ifdef AS_OBJECT // There the headers' options stay unset.
  wprintf(L"%ls\n", L"wide");
#else
  wprintf(L"%s\n", L"wide");
#endif

  switch (setjmp(back)) {
  case 0:
    leap(3);
    break;
  case 7:
    puts("jumped");
  }

  int digits = 0;
  for (int *volatile entry = &first; entry != &last; entry++)
    digits = *entry ? digits * 100 + *entry : digits;
  printf("%d %d %d %d %d\n", digits, absent == 0, fallback(), odd[23], time(0) > 0);
  atexit(bye);
}
