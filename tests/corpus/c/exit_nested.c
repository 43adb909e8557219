// FLAGS: -O1 -g -fPIC
// exit() from a nested call must still run atexit handlers and destructors. Has debug info.
#include <stdio.h>
#include <stdlib.h>
static int depth;
static void handler(void) { printf("atexit at depth %d\n", depth); }
__attribute__((constructor)) static void init(void) { puts("constructor"); }
__attribute__((destructor)) static void fini(void) { puts("destructor"); }
__attribute__((noinline)) static void go(void) {
  if (++depth == 4)
    exit(0);
  go();
  puts("unreachable");
}
int main(void) {
  atexit(handler);
  go();
  return 3;
}
