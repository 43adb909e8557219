// FLAGS: -O1 -fPIE -std=c++20
// Unwinds JIT -> libc qsort -> JIT, and out of libstdc++ into JIT code.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>
static int calls;
static int cmp(const void *a, const void *b) {
  if (++calls == 3)
    throw std::string("from the comparator, long enough to allocate");
  return *(int *)a - *(int *)b;
}
void (*volatile sorter)(void *, size_t, size_t, int (*)(const void *, const void *)) = std::qsort;
volatile size_t huge = size_t(1) << 62;
void *volatile keep;
int main() {
  int v[] = {5, 3, 9, 1, 7};
  try {
    sorter(v, 5, sizeof(int), cmp);
  } catch (const std::string &s) {
    std::puts(s.c_str());
  }
  try {
    std::vector<int> x(2);
    keep = &x.at(huge);
  } catch (const std::out_of_range &) {
    std::puts("out_of_range");
  }
  try {
    std::stoi("x");
  } catch (const std::invalid_argument &e) {
    std::puts(e.what());
  }
  try {
    keep = ::operator new(huge);
  } catch (const std::bad_alloc &e) {
    std::puts(e.what());
  }
}
