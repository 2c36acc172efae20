#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>

#include "engine/codegen/cuda.h"
#include "engine/symbolic/shapes.h"

namespace stridefuzz::engine {

/// The memory of one buffer.
struct Memory {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  std::int64_t defined_bytes = 0;  // How many of them, from the start, hold something on entry.
};

/// Runs kernels on memory that is on a GPU already, in the order of a CUDA stream.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  /// It returns before the kernels have run.
  virtual void enqueue(const Executable& executable, const Valuation& values, std::span<const Memory> memory,
                       void* stream) = 0;
  /// From and to the host or the device. It waits for the stream.
  virtual void copy(void* to, const void* from, std::size_t bytes, void* stream) = 0;
};

/// Runs kernels on the host's memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string device() const { return "cpu"; }

  /// Builds these together, which costs far less than building each when it is first launched.
  /// It may forget all kernels from before.
  virtual void prepare(const std::vector<KernelSource>& /*kernels*/) {}

  /// `memory` has one entry for each buffer.
  virtual void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) = 0;

  /// Null unless the backend has a GPU.
  virtual DeviceQueue* queue() { return nullptr; }
};

/// A launch's arguments as CUDA takes them: an array of the addresses of their values. An `int` is the
/// first half of its word.
class LaunchArguments {
 public:
  LaunchArguments(const Launch& launch, const Valuation& values, std::span<const Memory> memory) {
    for (const int buffer : launch.buffers)
      words_.push_back(reinterpret_cast<std::int64_t>(memory[buffer].data));
    for (const SymInt scalar : launch.scalars) words_.push_back(values(scalar));
    for (std::int64_t& word : words_) addresses_.push_back(&word);
  }
  LaunchArguments(const LaunchArguments&) = delete;
  LaunchArguments& operator=(const LaunchArguments&) = delete;

  void** addresses() { return addresses_.data(); }

 private:
  Ints words_;
  std::vector<void*> addresses_;
};

/// A kernel did what is undefined on a GPU, or the device reported an error.
class KernelFault : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What interpreted kernels have done.
struct KernelCounts {
  std::int64_t loads = 0;     // From global memory. A vector is one.
  std::int64_t bytes = 0;     // Loaded from there or stored there, whatever a cache may save.
  std::int64_t barriers = 0;  // Once for each block.
  std::int64_t threads = 0;
  std::int64_t idle_threads = 0;  // Those that neither loaded nor stored.
};

/// Interprets the kernel IR, and throws KernelFault for an access out of bounds, a read of
/// unwritten memory, a race between threads, or a barrier that some threads miss.
std::shared_ptr<Backend> make_interpreter(KernelCounts* counts = nullptr);

/// Builds the CUDA text with the host's compiler. A missing barrier can hide in one order of
/// threads, so `descending` is looked at on every launch.
class HostBackend : public Backend {
 public:
  bool descending = false;
};
std::shared_ptr<HostBackend> make_host_backend();

/// NVRTC and the driver API. Throws EnvironmentError, saying what is missing, unless a first kernel runs.
/// With a `poison`, new memory on the device is filled with it before the kernels run.
std::shared_ptr<Backend> make_cuda_backend(std::optional<char> poison = std::nullopt);

/// These need no GPU. `architecture` is such as "sm_90".
std::string compile_to_ptx(const std::string& source, const std::string& architecture);
std::string compile_to_cubin(const std::string& source, const std::string& architecture);
/// Major and minor.
std::pair<int, int> nvrtc_version();

}  // namespace stridefuzz::engine
