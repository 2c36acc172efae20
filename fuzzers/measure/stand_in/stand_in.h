#pragma once

#include <cstddef>
#include <cstdint>

// One library stands in for the CUDA driver, for NVRTC and for LibTorch's CUDA part. Kernels are built for
// the host, eager's operators run there on copies, and the device's memory is out of the host's reach except
// during a launch or a copy.
namespace stand_in {

/// The last byte, rounded up to 16, is followed by a page that nothing may touch. As with CUDA's caching
/// allocator, a block that was released comes back with what it held.
void* allocate(std::size_t bytes);
void release(void* memory);
void copy(void* to, const void* from, std::size_t bytes);

/// As on a real device, whoever causes a fault is not told, and all later work fails for as long as the
/// process lives. A kernel causes one by a trap or an access out of bounds, and an operator of eager by being
/// named in $STAND_IN_FAULTS_IN, as in "aten::sin". Each is also noted in the file $STAND_IN_REPORT.
void fault(const char* what);
/// For LibTorch's part. Throws c10::Error after a fault.
void check_device();

/// As with a real driver, a process cannot use the device if it was forked after this.
bool start_driver();

/// What the driver has been asked to do.
struct Log {
  std::int64_t allocations = 0;  // By cuMemAlloc, as against LibTorch's allocator.
  std::int64_t copied_bytes = 0;
  std::int64_t launches = 0;
  void* latest_stream = nullptr;
};
Log& log();

}  // namespace stand_in
