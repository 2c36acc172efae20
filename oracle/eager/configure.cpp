#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>
#include <c10/util/Logging.h>
#include <malloc.h>

#include <atomic>
#include <cstring>

#include "corpus/format/limits.h"
#include "oracle/eager/configure.h"
#include "oracle/eager/flaw.h"

namespace stridefuzz::oracle {
namespace {

/// Fills new memory with one pattern, so that a target that forgets a write fails on every run.
class BoundedAllocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    constexpr std::size_t kAlignment = 64;

    void* data = nullptr;
    if (bytes > limits::kElements * sizeof(double) * 2 || live_bytes + bytes > limits::kLiveBytes) {
      throw IllDefined(Flaw::Limit, "past the limit of {} elements in a tensor, or of {} bytes in all",
                       limits::kElements, limits::kLiveBytes);
    }
    if (bytes > 0) {
      if (posix_memalign(&data, kAlignment, bytes) != 0) throw std::bad_alloc();
      std::memset(data, kPoison, bytes);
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

 private:
  static void release(void* data) {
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

std::size_t take_peak_tensor_bytes() {
  return BoundedAllocator::peak_bytes.exchange(BoundedAllocator::live_bytes);
}

}  // namespace stridefuzz::oracle
