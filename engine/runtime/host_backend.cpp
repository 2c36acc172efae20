#include <algorithm>
#include <cstring>
#include <map>

#include "engine/runtime/backend.h"
#include "engine/runtime/host_module.h"

namespace stridefuzz::engine {
namespace {

class Host : public HostBackend {
 public:
  void prepare(const std::vector<KernelSource>& kernels) override {
    // Small kernels come again and again, so they are kept for some batches.
    constexpr std::size_t kMostKept = 50'000;
    if (built_.size() > kMostKept) built_.clear();
    std::vector<KernelSource> missing;
    std::ranges::copy_if(kernels, std::back_inserter(missing),
                         [&](const KernelSource& source) { return !built_.contains(source.name); });
    if (!missing.empty()) build(missing);
  }

  void run(const Executable& executable, const Valuation& values, std::span<const Memory> memory) override {
    for (const auto& [copy, launch] : executable.steps) {
      if (!copy) {
        run(launch, values, memory);
      } else if (memory[copy->to].bytes > 0) {
        std::memcpy(memory[copy->to].data, memory[copy->from].data, memory[copy->to].bytes);
      }
    }
  }

 private:
  void build(const std::vector<KernelSource>& kernels) {
    const HostModule module(translation_unit(kernels));
    for (const KernelSource& source : kernels) built_.insert_or_assign(source.name, module);
  }

  void run(const Launch& launch, const Valuation& values, std::span<const Memory> memory) {
    const KernelSource& source = source_of(launch);
    if (!built_.contains(source.name)) build({source});
    LaunchArguments arguments(launch, values, memory);
    built_.at(source.name)
        .launch(source.name, grid_for(launch.kernel, values(launch.elements)), arguments.addresses(),
                descending);
  }

  std::map<std::string, HostModule> built_;
};

}  // namespace

std::shared_ptr<HostBackend> make_host_backend() { return std::make_shared<Host>(); }

}  // namespace stridefuzz::engine
