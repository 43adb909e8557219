// Statics and thread-locals, across two files and several threads.
#include "statics.h"

#include <atomic>
#include <cstdlib>
#include <thread>

Say global{"global"};
thread_local Say local{"thread"};
thread_local int seeded = std::atoi("40");
std::atomic<int> attempts;

int slowly() {
  if (attempts++ == 0)
    throw 0;
  std::this_thread::yield();
  return 5;
}

int guarded() {
  try {
    static int value = slowly();
    return value;
  } catch (int) {
    return guarded();
  }
}

int main() {
  try {
    fail();
  } catch (const char *text) {
    std::printf("%s %d %d %d\n", text, count(), Once<int>::runs + once, shared);
  }
  std::atomic<int> sum;
  std::thread threads[3];
  for (auto &thread : threads)
    thread = std::thread([&] { sum += guarded() + ++seeded; });
  for (auto &thread : threads)
    thread.join();
  std::printf("%d %d %d\n", sum.load(), attempts.load(), seeded);
  std::atexit([] { std::puts("handler"); });
  local.text = "main";
  std::exit(0);
}
