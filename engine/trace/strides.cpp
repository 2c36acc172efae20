#include "engine/trace/strides.h"

#include <algorithm>
#include <numeric>

#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Dims from the innermost to the outermost.
using Order = std::vector<int>;

Order order_of(int rank, MemoryFormat format) {
  Order order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (format == MemoryFormat::ChannelsLast) std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

bool has_channels(int rank) { return rank == 4 || rank == 5; }

/// Eager skips a size of 0 when it multiplies up strides in some places, and not in others.
enum class Zeros : std::uint8_t { Skip, Multiply };

Layout packed(const Shape& sizes, const Order& order, Zeros zeros) {
  Layout layout{sizes, sizes, 0};
  SymInt stride = 1;
  for (const int dim : order) {
    layout.strides[dim] = stride;
    if (zeros == Zeros::Multiply || sizes[dim] != 0) stride = stride * sizes[dim];
  }
  return layout;
}

bool is_packed(const Layout& layout, const Order& order) {
  SymInt expected = 1;
  for (const int dim : order) {
    if (layout.sizes[dim] == 1) continue;
    if (layout.strides[dim] != expected) return false;
    expected = expected * layout.sizes[dim];
  }
  return true;
}

/// Whether the elements fill one range without gaps, once each.
bool is_dense(const Layout& layout) {
  if (is_contiguous(layout)) return true;
  Order order = order_of(layout.rank(), MemoryFormat::Contiguous);
  std::erase_if(order, [&](int dim) { return static_cast<bool>(layout.sizes[dim] == 1); });
  std::ranges::stable_sort(
      order, [&](int a, int b) { return static_cast<bool>(layout.strides[a] < layout.strides[b]); });
  return is_packed(layout, order);
}

/// Positive when `inner` belongs outside `outer`, negative when not, and 0 when no operand cares.
int compare_dims(const std::vector<Layout>& operands, int inner, int outer) {
  for (const auto& [sizes, strides, offset] : operands) {
    if (strides[inner] == 0 || strides[outer] == 0) continue;
    if (strides[inner] < strides[outer]) return -1;
    if (strides[inner] > strides[outer] || sizes[inner] > sizes[outer]) return 1;
  }
  return 0;
}

/// An insertion sort, and no other: the comparison is not transitive.
Order stride_order(const std::vector<Layout>& operands) {
  Order order = order_of(operands.front().rank(), MemoryFormat::Contiguous);
  for (std::size_t next = 1; next < order.size(); ++next) {
    std::size_t moving = next;
    for (std::size_t place = next; place-- > 0;) {
      const int comparison = compare_dims(operands, order[place], order[moving]);
      if (comparison < 0) break;
      if (comparison == 0) continue;
      std::swap(order[place], order[moving]);
      moving = place;
    }
  }
  return order;
}

/// Operands that all have the result's shape and one dense layout pass it on.
std::optional<Layout> common_layout(const std::vector<Layout>& operands, const Shape& shape) {
  const auto all = [&](const auto& test) { return std::ranges::all_of(operands, test); };
  if (!all([&](const Layout& operand) { return equal(operand.sizes, shape); })) return std::nullopt;
  if (all([](const Layout& operand) { return is_contiguous(operand); })) return contiguous_layout(shape);
  if (shape.size() == 4 &&
      all([](const Layout& operand) { return is_contiguous(operand, MemoryFormat::ChannelsLast); })) {
    return fresh_layout(shape, MemoryFormat::ChannelsLast);
  }
  const Shape& strides = operands.front().strides;
  if (all(is_dense) && all([&](const Layout& operand) { return equal(operand.strides, strides); }))
    return Layout{shape, strides, 0};
  return std::nullopt;
}

}  // namespace

Layout contiguous_layout(const Shape& sizes) {
  return packed(sizes, order_of(static_cast<int>(sizes.size()), MemoryFormat::Contiguous), Zeros::Skip);
}

Layout fresh_layout(const Shape& sizes, MemoryFormat format) {
  if (format != MemoryFormat::ChannelsLast) return contiguous_layout(sizes);
  const int rank = static_cast<int>(sizes.size());
  if (!has_channels(rank)) throw Error("channels-last needs rank 4 or 5");
  return packed(sizes, order_of(rank, format), Zeros::Multiply);
}

Layout given_layout(const Shape& sizes, Shape strides, SymInt offset) {
  for (std::size_t dim = strides.size(); dim-- > 0;) {
    if (strides[dim] < 0)
      strides[dim] = dim + 1 == strides.size() ? 1 : max(sizes[dim + 1], 1) * strides[dim + 1];
  }
  return {sizes, std::move(strides), offset};
}

bool is_contiguous(const Layout& layout, MemoryFormat format) {
  const bool fits = format != MemoryFormat::ChannelsLast || has_channels(layout.rank());
  if (format != MemoryFormat::ChannelsLast && layout.empty()) return true;
  return fits && is_packed(layout, order_of(layout.rank(), format));
}

MemoryFormat suggested_format(const Layout& layout) {
  if (!has_channels(layout.rank()) || layout.strides[1] == 0) return MemoryFormat::Contiguous;
  SymInt least = 0;
  for (const int dim : order_of(layout.rank(), MemoryFormat::ChannelsLast)) {
    // With nothing but size 1 inside the batch dim, both formats fit, and the default wins.
    const bool ambiguous = dim == 0 && least == layout.strides[1];
    if (layout.sizes[dim] == 0 || layout.strides[dim] < least || ambiguous) return MemoryFormat::Contiguous;
    least = layout.strides[dim] * layout.sizes[dim];
  }
  return MemoryFormat::ChannelsLast;
}

Layout layout_like(const Layout& layout, MemoryFormat format) {
  if (format != MemoryFormat::Preserve) return fresh_layout(layout.sizes, format);
  if (is_dense(layout)) return {layout.sizes, layout.strides, 0};
  return packed(layout.sizes, stride_order({layout}), Zeros::Skip);
}

Shape broadcast_shape(const std::vector<Layout>& operands) {
  Shape shape;
  for (const Layout& operand : operands) {
    if (operand.sizes.size() > shape.size())
      shape.insert(shape.begin(), operand.sizes.size() - shape.size(), 1);
    auto size = shape.end() - operand.rank();
    for (const SymInt own : operand.sizes) {
      if (*size == 1) {
        *size = own;
      } else if (own != 1 && own != *size) {
        throw Error("sizes {} and {} do not broadcast", own, *size);
      }
      ++size;
    }
  }
  return shape;
}

Layout pointwise_layout(const std::vector<Layout>& operands, const Shape& shape) {
  if (std::optional<Layout> common = common_layout(operands, shape)) return *common;
  std::vector<Layout> broadcast;
  broadcast.reserve(operands.size());
  for (const Layout& operand : operands) broadcast.push_back(operand.broadcast_to(shape));
  const Order order = stride_order(broadcast);
  const bool unchanged = std::ranges::is_sorted(order, std::greater{});
  return packed(shape, order, unchanged ? Zeros::Skip : Zeros::Multiply);
}

std::optional<Layout> viewed_layout(const Layout& layout, const Shape& sizes) {
  if (layout.rank() == 0) return Layout{sizes, Shape(sizes.size(), 1), layout.offset};
  if (layout.empty()) {
    return Layout{sizes, equal(sizes, layout.sizes) ? layout.strides : contiguous_layout(sizes).strides,
                  layout.offset};
  }
  // The old dims fall into runs that are contiguous in themselves. New dims must tile each run.
  Layout result{sizes, sizes, layout.offset};
  int next = result.rank() - 1;
  for (int last = layout.rank() - 1; last >= 0;) {
    const SymInt step = layout.strides[last];
    SymInt run = layout.sizes[last];
    for (--last; last >= 0 && (layout.sizes[last] == 1 || layout.strides[last] == run * step); --last) {
      run = run * layout.sizes[last];
    }
    SymInt tiled = 1;
    for (; next >= 0 && (tiled < run || sizes[next] == 1); --next) {
      result.strides[next] = tiled * step;
      tiled = tiled * sizes[next];
    }
    if (tiled != run) return std::nullopt;
  }
  if (next >= 0) return std::nullopt;
  return result;
}

}  // namespace stridefuzz::engine
