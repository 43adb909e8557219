// C++ and structured exceptions, RTTI, allocation and the standard library.
#include <excpt.h>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <sstream>
#include <stdexcept>
#include <typeinfo>
#include <vector>

struct Say {
  const char *text;
  ~Say() { std::cout << text << std::endl; }
} global{"global"};

struct Mine : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Shape {
  virtual ~Shape() = default;
};
struct alignas(256) Circle : Shape {};

[[gnu::noinline]] void fail() {
  Say cleanup{"cleanup"};
  throw Mine("mine");
}

[[gnu::noinline]] void poke(volatile int *address) { *address = 1; }

unsigned long fault() {
  __try {
    poke(reinterpret_cast<int *>(16));
  } __except (EXCEPTION_EXECUTE_HANDLER) {
    return GetExceptionCode();
  }
  return 0;
}

int main() {
  try {
    try {
      fail();
    } catch (...) {
      throw;
    }
  } catch (const std::exception &error) {
    std::cout << error.what() << ' ' << typeid(error).name() << '\n';
  }
  try {
    std::cout << std::vector<int>(2).at(5);
  } catch (const std::out_of_range &) {
    std::cout << "from the library\n";
  }

  volatile size_t huge = size_t(1) << 60;
  char *volatile block = new (std::nothrow) char[huge];
  std::cout << (block == nullptr);
  try {
    block = new char[huge];
  } catch (const std::bad_alloc &) {
    std::cout << " bad_alloc\n";
  }

  std::unique_ptr<Shape> shape = std::make_unique<Circle>();
  std::cout << (dynamic_cast<Circle *>(shape.get()) != nullptr) << size_t(shape.get()) % 256 << '\n';

  std::map<std::string, double> map{{"b", 2.5}, {"a", 1}};
  std::ostringstream text;
  static std::once_flag flag;
  for (auto &[key, value] : map)
    std::call_once(flag, [&] { text << key << std::setw(3) << value; });
  std::cout << text.str() << ' ' << std::hex << fault() << '\n';
}
