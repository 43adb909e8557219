// Compiled as cl.exe would: local statics are guarded through a native thread-local, and the C++
// library's static parts, which cl.exe did compile, are linked in from msvcprt.lib.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <thread>
#include <vector>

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
  std::atomic<int> sum;
  std::thread threads[3];
  for (auto &thread : threads)
    thread = std::thread([&] { sum += guarded() + guarded(); });
  for (auto &thread : threads)
    thread.join();
  std::printf("%d %d %d\n", sum.load(), guarded(), attempts.load());

  // These choose their instructions by __isa_available and __isa_enabled.
  std::vector<int> numbers(std::atoi("1000"));
  std::iota(numbers.begin(), numbers.end(), 0);
  std::reverse(numbers.begin(), numbers.end());
  std::printf("%d %d %d\n", int(std::find(numbers.begin(), numbers.end(), 7) - numbers.begin()),
              *std::max_element(numbers.begin(), numbers.end()), std::popcount(numbers.size()));

  try {
    std::printf("%d\n", std::filesystem::is_directory(std::filesystem::current_path()));
    (void)std::filesystem::file_size("no such file");
  } catch (const std::filesystem::filesystem_error &error) {
    std::puts(error.path1().string().c_str());
  }
}
