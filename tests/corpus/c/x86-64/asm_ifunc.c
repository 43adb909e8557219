// FLAGS: -O2 -fPIC
// Inline asm, an ifunc, target_clones (needs __cpu_model and __cpu_indicator_init) and an undefined
// weak symbol.
#include <stdio.h>
static int twice(int x) { return 2 * x; }
static void *pick(void) { return twice; }
int chosen(int) __attribute__((ifunc("pick")));
__attribute__((target_clones("avx2", "sse4.2", "default"))) int dot(const int *a, const int *b,
                                                                    int n) {
  int s = 0;
#pragma clang loop unroll(disable)
  for (int i = 0; i < n; i++)
    s += a[i] * b[i];
  return s;
}
extern int corpus_absent_hook(void) __attribute__((weak));
int main(void) {
  unsigned long v = 0x1122334455667788;
  __asm__("bswapq %0; rolq $4, %0" : "+r"(v));
  printf("%lx\n", v);
  int a[50];
  for (int i = 0; i < 50; i++)
    a[i] = i;
  printf("%d %d %d\n", chosen(21), dot(a, a, 50), corpus_absent_hook ? corpus_absent_hook() : -1);
}
