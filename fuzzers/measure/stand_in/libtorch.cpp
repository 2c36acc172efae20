// What LibTorch's CUDA part registers when it is loaded: hooks, an allocator, streams and events.

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/Allocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <bit>
#include <chrono>
#include <utility>

#include "fuzzers/measure/stand_in/stand_in.h"

namespace stand_in {
namespace {

using Clock = std::chrono::steady_clock;

class Allocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    void* memory = stand_in::allocate(bytes);
    return {memory, memory, release, {c10::kCUDA, 0}};
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

/// A stream's handle is its number, and an event is a time.
class Guard : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return start_driver() ? 1 : 0; }
  c10::Device getDevice() const override { return {c10::kCUDA, 0}; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, device, current_);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return c10::Stream(c10::Stream::UNSAFE, stream.device(), std::exchange(current_, stream.id()));
  }
  void* getStreamNativeHandle(const c10::Stream stream) const override {
    return std::bit_cast<void*>(stream.id());
  }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    *event = std::bit_cast<void*>(Clock::now());
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override { check_device(); }
  void synchronizeDevice(const c10::DeviceIndex /*device*/) const override { check_device(); }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
    return std::chrono::duration<double, std::milli>(std::bit_cast<Clock::time_point>(end) -
                                                     std::bit_cast<Clock::time_point>(start))
        .count();
  }

 private:
  mutable c10::StreamId current_ = 0;
};

class Hooks : public at::CUDAHooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool hasCUDA() const override { return start_driver(); }
  void init() const override { TORCH_CHECK(start_driver(), "CUDA was started before a fork"); }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
};

[[gnu::constructor]] void register_with_libtorch() {
  static Allocator allocator;
  static const Guard guard;
  c10::SetAllocator(c10::kCUDA, &allocator);
  const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, &guard);
  at::CUDAHooksRegistry()->Register("CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); });
}

}  // namespace
}  // namespace stand_in
