#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>
#include <c10/util/Logging.h>
#include <malloc.h>

#include <atomic>
#include <cstdio>
#include <cstring>

#include "corpus/format/limits.h"
#include "oracle/eager/configure.h"
#include "oracle/eager/invalid_code.h"

namespace stridefuzz::oracle {
namespace {

#if C10_ASAN_ENABLED
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

/// Ends each allocation. A kernel that writes past its tensor meets this before it meets what is not its own.
constexpr std::string_view kGuard = kIsSanitized ? "" : "no tensor has these bytes in it.";

char* guard_of(const void* data) {
  void* start = const_cast<void*>(data);
  return static_cast<char*>(start) + malloc_usable_size(start) - kGuard.size();
}

void check_guard_bytes(const void* data) {
  if (data == nullptr || std::string_view(guard_of(data), kGuard.size()) == kGuard) return;
  std::fputs("Something has written past the end of a tensor's memory.\n", stderr);
  std::abort();
}

/// Fills new memory with one pattern, so that a target that forgets a write fails on every run.
class BoundedAllocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    constexpr std::size_t kAlignment = 64;

    void* data = nullptr;
    if (bytes > limits::kElements * sizeof(double) * 2 || live_bytes + bytes > limits::kLiveBytes) {
      throw IllDefined(InvalidCode::Limit, "past the limit of {} elements in a tensor, or of {} bytes in all",
                       limits::kElements, limits::kLiveBytes);
    }
    if (bytes > 0) {
      if (posix_memalign(&data, kAlignment, bytes + kGuard.size()) != 0) throw std::bad_alloc();
      std::memset(data, kPoison, bytes);
      kGuard.copy(guard_of(data), kGuard.size());
      peak_bytes = std::max<std::size_t>(peak_bytes, live_bytes += malloc_usable_size(data));
    }
    return {data, data, &release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  static inline std::atomic<std::size_t> live_bytes = 0;
  static inline std::atomic<std::size_t> peak_bytes = 0;

  static void release(void* data) {
    check_guard_bytes(data);
    live_bytes -= malloc_usable_size(data);
    std::free(data);
  }
};

class Silence : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

void configure_libtorch() {
  [[maybe_unused]] static const bool done = [] {
    static BoundedAllocator allocator;
    static Silence silence;
    at::set_num_threads(1);
    c10::SetCPUAllocator(&allocator, 1);
    c10::WarningUtils::set_warning_handler(&silence);
    // The generators provoke an error in most cases, and nobody reads its backtrace.
    c10::SetStackTraceFetcher([] { return std::string(); });
    return true;
  }();
}

void abort_if_overrun(const c10::DataPtr& memory) {
  if (memory.get_deleter() == &BoundedAllocator::release) check_guard_bytes(memory.get());
}

std::size_t take_peak_tensor_bytes() {
  return BoundedAllocator::peak_bytes.exchange(BoundedAllocator::live_bytes);
}

}  // namespace stridefuzz::oracle
