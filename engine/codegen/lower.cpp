#include <algorithm>
#include <bit>

#include "engine/codegen/lowering.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

void add_launches(Executable& executable, const Step& step, bool may_split) {
  const auto add = [&](const Step& lowered, LoopNest nest, const Mapping& mapping) {
    executable.steps.push_back(
        {.launch = Lowering(lowered, std::move(nest), mapping, executable.index).run()});
  };
  LoopNest nest = loop_nest_of(step);
  const Mapping mapping = mapping_of(step, nest, may_split);
  if (mapping.parts == 1) return add(step, std::move(nest), mapping);

  const SymInt results = iterations(nest.kept);
  const auto [first, second] =
      split_reduction(step, mapping.parts, static_cast<int>(executable.buffers.size()));
  executable.buffers.push_back({results * mapping.parts * element_size(first.body.back().dtype)});
  nest = loop_nest_of(first);
  nest.kept.emplace_back(mapping.parts, Shape(first.body.size(), 0)).strides.back() = results;
  add(first, std::move(nest), mapping);
  add_launches(executable, second, false);
}

template <typename ValueOf>
bool fits_32_bits(const Executable& executable, const ValueOf& value_of) {
  return std::ranges::all_of(executable.counts(),
                             [&](SymInt count) { return value_of(count) < kBeyond32Bits; });
}

/// Counts of one class are within a factor of 8, or too small for any choice of mapping.
int size_class(std::int64_t count) {
  return count < kTile ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) / 3;
}

}  // namespace

Grid grid_for(const Kernel& kernel, std::int64_t elements) {
  constexpr std::int64_t kWarp = 32;
  Grid grid{elements, kernel.shared ? kernel.shared->threads : 0};
  if (!kernel.shared) {
    grid.threads = static_cast<int>(
        std::clamp<std::int64_t>((elements + kWarp - 1) / kWarp * kWarp, kWarp, kMostThreads));
    grid.blocks = (elements + grid.threads - 1) / grid.threads;
  }
  if (grid.blocks > INT32_MAX)
    throw Refusal("a kernel needs {} blocks, which is more than a grid holds", grid.blocks);
  return grid;
}

Shape Executable::counts() const {
  Shape all;
  all.reserve(buffers.size() + 3 * steps.size());
  for (const Buffer& buffer : buffers) all.push_back(buffer.bytes);
  for (const auto& [copy, launch] : steps)
    all.insert(all.end(), {launch.elements, launch.terms, launch.results});
  return all;
}

bool Executable::suits(const Valuation& values) const {
  return index == DType::Int64 || fits_32_bits(*this, values);
}

bool Executable::is_tuned_for(const Valuation& values) const {
  const auto kept_its_class = [&](SymInt count) {
    return size_class(values(count)) == size_class(count.hint());
  };
  return std::ranges::all_of(steps, [&](const Step& step) {
    return kept_its_class(step.launch.terms) &&
           (step.launch.terms.hint() < kTile || kept_its_class(step.launch.results));
  });
}

Executable lower(const Schedule& schedule, bool always_wide) {
  Executable executable{.buffers = schedule.buffers, .index = always_wide ? DType::Int64 : DType::Int32};
  executable.steps.reserve(schedule.steps.size());
  for (const Step& step : schedule.steps) {
    if (step.copy) {
      executable.steps.push_back({step.copy});
    } else {
      add_launches(executable, step, true);
    }
  }
  if (always_wide || fits_32_bits(executable, [](SymInt count) { return count.hint(); })) return executable;
  return lower(schedule, true);
}

}  // namespace stridefuzz::engine
