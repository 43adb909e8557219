// FLAGS: -O1 -fPIC -std=c++20
#include <cstdio>
#include <exception>
#include <stdexcept>
struct Guard {
  int n;
  ~Guard() { std::printf("~Guard %d uncaught %d\n", n, std::uncaught_exceptions()); }
};
struct Mine : std::runtime_error {
  int code;
  Mine(int c) : std::runtime_error("mine"), code(c) {}
};
[[gnu::noinline]] void dive(int n) {
  Guard g{n};
  if (n == 3)
    throw Mine(n);
  dive(n + 1);
}
int main() {
  try {
    try {
      dive(0);
    } catch (int) {
      std::puts("wrong");
    } catch (const std::exception &e) {
      std::printf("first %s\n", e.what());
      throw;
    }
  } catch (Mine &m) {
    std::printf("again %d\n", m.code);
  }
  std::exception_ptr p;
  try {
    throw 2.5;
  } catch (...) {
    p = std::current_exception();
  }
  try {
    std::rethrow_exception(p);
  } catch (double d) {
    std::printf("%g\n", d);
  }
}
