// Rounds every float to half, inline and with the helper, and exits with 1 if any differ. It is too
// slow for CI: docs/maths.md has the command.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 4096 };

// The volatile pointer keeps LLVM from seeing what is called.
_Float16 __truncsfhf2(float);
static _Float16 (*volatile helper)(float) = __truncsfhf2;

int main(void) {
  static float floats[BLOCK];
  static _Float16 inlined[BLOCK], expected[BLOCK];
  for (uint64_t first = 0; first < 1ull << 32; first += BLOCK) {
    for (uint32_t i = 0; i < BLOCK; i++)
      memcpy(&floats[i], &(uint32_t){first + i}, sizeof(float));
    for (int i = 0; i < BLOCK; i++)
      inlined[i] = (_Float16)floats[i];
    for (int i = 0; i < BLOCK; i++)
      expected[i] = helper(floats[i]);
    if (memcmp(inlined, expected, sizeof inlined)) {
      printf("a float from %#llx on differs\n", (unsigned long long)first);
      return 1;
    }
  }
  puts("all floats agree");
}
