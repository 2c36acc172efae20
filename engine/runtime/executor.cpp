#include "engine/runtime/executor.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <cstring>

#include "support/errors.h"

namespace stridefuzz::engine {

Executor::Executor(std::shared_ptr<Backend> backend, c10::Device device)
    : backend_(std::move(backend)), device_(device) {
  if (device.is_cpu()) return;
  if (!device.is_cuda() || backend_->queue() == nullptr)
    throw Refusal("this backend of the engine takes no tensors on {}", device.str());
  if (device.index() != 0 || c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice() != device)
    throw Refusal(
        "the engine runs on cuda:0, as the current device; CUDA_VISIBLE_DEVICES says which card that is");
}

void Executor::run(const Executable& executable, const Valuation& values,
                   std::vector<c10::Storage>& storages) const {
  constexpr std::uintptr_t kVectorAlignment = 16;
  if (!executable.suits(values)) throw Refusal("a saved tensor has moved to a storage of over 2 GB");
  // The allocator gives freed memory only to later work on the same stream, so scratch need not outlive the
  // call.
  std::vector<c10::Storage> scratch;
  std::vector<Memory> memory;
  for (const Buffer& buffer : executable.buffers) {
    c10::Storage& storage = buffer.storage == kNone ? scratch.emplace_back() : storages[buffer.storage];
    const std::int64_t bytes = values(buffer.bytes);
    const auto defined = static_cast<std::int64_t>(storage ? storage.nbytes() : 0);
    if (!storage) {
      storage = allocate(bytes);
    } else if (bytes > defined) {
      resize(storage, bytes);
    }
    if (storage.device() != device_) throw Refusal("the engine takes tensors on one device only");
    if (!device_.is_cpu() && reinterpret_cast<std::uintptr_t>(storage.data()) % kVectorAlignment != 0)
      throw Refusal("a storage on the device does not begin on a multiple of {} bytes", kVectorAlignment);
    memory.push_back({static_cast<std::byte*>(storage.mutable_data()), bytes, std::min(defined, bytes)});
    if (buffer.heir != kNone) storages[buffer.heir] = storage;
  }
  if (device_.is_cpu()) return backend_->run(executable, values, memory);
  backend_->queue()->enqueue(executable, values, memory, stream());
}

c10::Storage Executor::allocate(std::size_t bytes) const {
  return {c10::Storage::use_byte_size_t(), static_cast<std::int64_t>(bytes),
          c10::GetAllocator(device_.type()), /*resizable=*/true};
}

void Executor::copy(void* to, const void* from, std::size_t bytes) const {
  if (!device_.is_cpu()) return backend_->queue()->copy(to, from, bytes, stream());
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void Executor::resize(const c10::Storage& storage, std::size_t bytes) const {
  if (bytes == storage.nbytes()) return;
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr memory = storage.allocator()->allocate(bytes);
  copy(memory.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(memory));
  storage.set_nbytes(bytes);
}

void* Executor::stream() const {
  return c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).native_handle();
}

}  // namespace stridefuzz::engine
