// FLAGS: -O1 -fPIC -std=c++20
// __cxa_thread_atexit; the main thread's thread_local dies before the statics do.
#include <cstdio>
#include <thread>
struct T {
  int id = -1;
  T() { std::puts("tls ctor"); }
  ~T() { std::printf("tls dtor %d\n", id); }
};
thread_local T t;
inline thread_local int shared_inline = 5;
struct S {
  ~S() { std::puts("static dtor"); }
} s;
int main() {
  t.id = 0;
  for (int i = 1; i <= 2; i++)
    std::thread([i] {
      t.id = i;
      shared_inline += i;
      try {
        throw i;
      } catch (int k) {
        std::printf("thread %d %d\n", k, shared_inline);
      }
    }).join();
  std::printf("main %d %d\n", t.id, shared_inline);
}
