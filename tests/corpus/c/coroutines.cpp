// FLAGS: -O0 -fPIC -Xclang -disable-llvm-passes -std=c++20
// Front-end output: the llvm.coro.* intrinsics are still there, so the JIT has to run the coroutine
// passes.
#include <coroutine>
#include <cstdio>
struct Gen {
  struct promise_type {
    long v;
    Gen get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(long x) {
      v = x;
      return {};
    }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  std::coroutine_handle<promise_type> h;
};
Gen fib(int n) {
  long a = 0, b = 1;
  while (n--) {
    co_yield a;
    long t = a + b;
    a = b;
    b = t;
  }
  throw 99;
}
int main() {
  Gen g = fib(8);
  try {
    for (;;) {
      g.h.resume();
      std::printf("%ld ", g.h.promise().v);
    }
  } catch (int e) {
    std::printf("end %d\n", e);
  }
  g.h.destroy();
}
