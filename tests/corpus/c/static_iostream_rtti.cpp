// FLAGS: -O1 -fPIC -std=c++20
#include <iomanip>
#include <iostream>
#include <sstream>
#include <typeinfo>
struct Noisy {
  const char *n;
  Noisy(const char *s) : n(s) { std::cout << "+" << n << "\n"; }
  ~Noisy() { std::cout << "-" << n << std::endl; }
};
static std::ios_base::Init io __attribute__((init_priority(150)));
Noisy a("a"), b("b");
Noisy early __attribute__((init_priority(200))) ("early");
Noisy &local() {
  static Noisy l("local");
  return l;
}
struct Base {
  virtual ~Base() = default;
};
struct L : virtual Base {
  int l = 1;
};
struct R : virtual Base {
  int r = 2;
};
struct Both : L, R {};
Base *volatile p;
int main() {
  local();
  local();
  p = new Both;
  Base *q = p;
  std::ostringstream s;
  s << typeid(*q).name() << ' ' << dynamic_cast<R *>(q)->r << ' ' << std::hex << 255 << ' '
    << std::setprecision(4) << 3.14159;
  std::cout << s.str() << '\n';
  delete q;
  L l;
  p = &l;
  try {
    (void)dynamic_cast<R &>(*p).r;
  } catch (const std::bad_cast &e) {
    std::cout << e.what() << '\n';
  }
}
