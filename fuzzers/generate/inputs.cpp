#include "fuzzers/generate/inputs.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "corpus/format/edit.h"
#include "oracle/eager/initial_data.h"
#include "oracle/validity/rehearsal.h"

namespace stridefuzz::fuzzers {
namespace {

using History = InputKind::History;

/// A tensor of the call block that later inputs may be cut from.
struct Parent {
  Var var;
  InputKind kind;
  bool may_be_negated = false;  // Lazily, and then it cannot be viewed as another dtype.
};

/// Writes one call block. It needs no rehearsal, since it only makes views that are known to fit.
class CallWriter {
 public:
  CallWriter(std::uint64_t seed, double shuffled)
      : seed_(seed), random_(seed), data_(~seed), shuffled_(shuffled) {}

  Block write(const InputKinds& kinds) && {
    const double sharing = random_.one_of({0.0, 0.0, 0.5, 1.0, 1.0});
    for (const InputKind& kind : kinds) {
      random_ = Random(seed_ + block_.returns.size() + 1);  // So that one input's sizes leave the next alone.
      const std::optional<Parent> alias = random_.chance(sharing) ? alias_of_earlier(kind) : std::nullopt;
      const Var input = alias                                ? alias->var
                        : random_.chance(0.15 + sharing / 2) ? cut_from_new_pool(kind, kinds)
                                                             : standalone(kind);
      parents_.push_back({input, kind, alias && alias->may_be_negated});
      const bool is_conj = is_complex(kind.dtype) && random_.chance(0.15);
      block_.returns.push_back(is_conj ? block_.append("conj", {input}) : input);
    }
    return std::move(block_);
  }

 private:
  /// The default data has none.
  void give_imaginary_parts(Statement& literal, const Ints& sizes) {
    std::vector<Expr> data(oracle::storage_needed(sizes, oracle::contiguous_strides(sizes), 0));
    if (data.size() > 24) return;
    for (std::size_t i = 0; i < data.size(); ++i)
      data[i] = Expr::binary(Expr::Kind::Complex, static_cast<double>(i + 1),
                             static_cast<double>(random_.between(-2, 3)));
    literal.arguments.push_back(Expr::list(std::move(data)));
  }

  /// The default data counts up, so the last element is always the largest.
  void shuffle_data(Statement& literal, const InputKind& kind) {
    constexpr std::int64_t kMostWrittenOut = 128;
    const auto number = [&](const char* name, std::int64_t otherwise) {
      return literal.keyword(name) != nullptr ? literal.keyword(name)->integer : otherwise;
    };
    Ints strides = oracle::contiguous_strides(kind.sizes);
    if (const Expr* given = literal.keyword("strides"))
      std::ranges::transform(given->items, strides.begin(), &Expr::integer);
    const std::int64_t count =
        number("storage", oracle::storage_needed(kind.sizes, strides, number("offset", 0)));
    if (count < 2 || count > kMostWrittenOut || kind.dtype == DType::Bool) return;
    Ints data(count);
    std::iota(data.begin(), data.end(), kind.dtype == DType::UInt8 ? 0 : data_.between(-3, 0));
    data_.shuffle(data);
    literal.arguments.emplace_back(data);
    std::erase_if(literal.keywords, [](const Keyword& keyword) { return keyword.name == "start"; });
  }

  Var root(const InputKind& kind, std::vector<Keyword> layout = {}) {
    if (random_.chance(0.15)) layout.push_back({"start", random_.between(-4, 0)});
    if (kind.history != History::None) layout.push_back({"requires_grad", true});
    const bool is_plain = std::ranges::count(layout, "strides", &Keyword::name) == 0;
    const Var leaf = block_.append("tensor", {kind.dtype, kind.sizes}, std::move(layout));
    if (is_complex(kind.dtype) && is_plain) give_imaginary_parts(block_.statements.back(), kind.sizes);
    if (!is_complex(kind.dtype) && data_.chance(shuffled_)) shuffle_data(block_.statements.back(), kind);
    if (kind.history != History::NonLeaf) return leaf;
    return random_.chance(0.6) ? block_.append("clone", {leaf}) : block_.append("mul.Tensor", {leaf, 2});
  }

  /// No view, but with any strides: permuted, with gaps, with stride 0, at an offset.
  Var standalone(const InputKind& kind) {
    const bool channels_last = kind.sizes.size() == 4 && random_.chance(0.4);
    if (!channels_last && random_.chance(0.6)) return root(kind);
    std::vector<std::size_t> order(kind.sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (random_.chance(0.5)) random_.shuffle(order);
    if (channels_last) order = {1, 3, 2, 0};
    Ints strides(order.size());
    std::int64_t reach = 1;
    for (const std::size_t dim : order) {
      if (random_.chance(channels_last ? 0.05 : 0.25)) reach = random_.chance(0.5) ? reach * 2 : reach + 1;
      const bool matters = kind.sizes[dim] > 1;
      strides[dim] = random_.chance(matters ? 0.08 : 0.4) ? random_.between(0, matters ? 1 : 7) : reach;
      reach *= std::max<std::int64_t>(kind.sizes[dim], 1);
    }
    std::vector<Keyword> layout{{"strides", strides}};
    const std::int64_t offset = random_.chance(0.4) ? random_.between(1, 3) : 0;
    if (offset > 0) layout.push_back({"offset", offset});
    if (random_.chance(0.4))
      layout.push_back({"storage", oracle::storage_needed(kind.sizes, strides, offset) + 2});
    return root(kind, std::move(layout));
  }

  /// The pool is large enough for the other inputs too, side by side or interleaved.
  Var cut_from_new_pool(const InputKind& kind, const InputKinds& all) {
    InputKind pool = kind;
    for (const InputKind& other : all) {
      if (other.dtype != kind.dtype || other.sizes.size() > pool.sizes.size()) continue;
      Ints both = pool.sizes;
      std::transform(other.sizes.rbegin(), other.sizes.rend(), both.rbegin(), both.rbegin(),
                     std::ranges::max);
      // Inputs that are long in different dims would need millions of elements. An empty dim may yet grow.
      constexpr std::int64_t kLargestPool = 10'000;
      std::int64_t elements = 1;
      for (const std::int64_t size : both) elements *= std::max<std::int64_t>(size, 1);
      if (elements <= kLargestPool) pool.sizes = both;
    }
    if (pool.sizes.empty() || random_.chance(0.15)) {
      pool.sizes.insert(pool.sizes.begin(), 2);
    } else {
      std::int64_t& size = random_.pick(pool.sizes);
      size = random_.chance(0.4) ? size * 2 : size + random_.between(1, 2);
    }
    parents_.push_back({root(pool), pool});
    return cut(parents_.back(), kind.sizes);
  }

  static bool is_part_of(const InputKind& whole, const InputKind& part) {
    return whole.dtype == DType::Complex64 && part.dtype == DType::Float32;
  }

  static bool fits_in(const Ints& parent, const Ints& sizes) {
    return sizes.size() <= parent.size() &&
           std::equal(sizes.rbegin(), sizes.rend(), parent.rbegin(), std::less_equal()) &&
           std::count(parent.begin(), parent.end() - std::ssize(sizes), 0) == 0;
  }

  Var cut(const Parent& parent, const Ints& sizes) {
    Var view = parent.var;
    Ints room = parent.kind.sizes;
    for (; room.size() > sizes.size(); room.erase(room.begin()))
      view = block_.append("select.int", {view, 0, random_.between(0, room[0] - 1)});
    for (int dim = 0; dim < std::ssize(sizes); ++dim) {
      if (room[dim] == sizes[dim]) continue;
      const std::int64_t step =
          random_.chance(0.4) && sizes[dim] > 1 && sizes[dim] * 2 - 1 <= room[dim] ? 2 : 1;
      const std::int64_t span = sizes[dim] * step - (step - 1);
      const std::int64_t start = random_.between(0, room[dim] - span);
      view = step == 1 ? block_.append("slice.Tensor", {view, dim, start, start + span})
                       : block_.append("slice.Tensor", {view, dim, start, start + span, step});
    }
    if (sizes.size() > 1 && sizes[0] == sizes[1] && random_.chance(0.2))
      view = block_.append("transpose.int", {view, 0, 1});
    return view;
  }

  std::optional<Parent> alias_of_earlier(const InputKind& kind) {
    std::vector<Parent> fitting;
    std::ranges::copy_if(parents_, std::back_inserter(fitting), [&](const Parent& parent) {
      const bool same_history = parent.kind.history == kind.history || kind.history == History::None;
      const bool same_width = kind.history == History::None && kind.dtype != DType::Bool &&
                              parent.kind.dtype != DType::Bool && !parent.may_be_negated &&
                              element_size(parent.kind.dtype) == element_size(kind.dtype);
      return (parent.kind.dtype == kind.dtype || same_width || is_part_of(parent.kind, kind)) &&
             same_history && fits_in(parent.kind.sizes, kind.sizes);
    });
    if (fitting.empty()) return std::nullopt;
    const Parent& parent = random_.chance(0.5) ? fitting.front() : random_.pick(fitting);
    const Var view = cut(parent, kind.sizes);
    const bool is_conj = is_part_of(parent.kind, kind) && random_.chance(0.2);
    return Parent{as_kind(is_conj ? block_.append("conj", {view}) : view, parent, kind), kind,
                  is_conj || parent.may_be_negated};
  }

  Var as_kind(Var view, const Parent& parent, const InputKind& kind) {
    if (is_part_of(parent.kind, kind)) {
      view = block_.append(random_.chance(0.5) ? "real" : "imag", {view});
    } else if (parent.kind.dtype != kind.dtype) {
      return block_.append("view.dtype", {view, kind.dtype});
    }
    if (parent.kind.history != kind.history || (kind.history == History::None && random_.chance(0.15))) {
      return block_.append(random_.chance(0.7) ? "detach" : "data", {view});
    }
    return view == parent.var && random_.chance(0.4) ? block_.append("alias", {view}) : view;
  }

  std::uint64_t seed_;
  Random random_;
  Random data_;  // Apart, since how much it draws depends on the sizes.
  double shuffled_;
  Block block_;
  std::vector<Parent> parents_;
};

bool has_gradient(DType dtype) { return dtype >= DType::Float16; }

std::int64_t any_size(Random& random, double zero) {
  if (random.chance(zero)) return 0;
  return random.one_of({1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6});
}

}  // namespace

InputKinds any_input_kinds(Random& random, const Policy& policy) {
  const Ints sizes{any_size(random, 0.06), any_size(random, 0.06), any_size(random, 0.06)};
  std::int64_t large = random.chance(policy.large) ? random.one_of({32, 33, 70, 130, 300}) : 0;
  if (large == 0 && random.chance(policy.medium))
    large = random.chance(0.7) ? random.one_of({7, 8, 9, 15, 16, 17, 31}) : random.between(7, 31);
  std::vector<DType> dtypes = policy.dtypes;
  const bool gradients = random.chance(policy.profile.gradients) && std::ranges::any_of(dtypes, has_gradient);
  if (gradients) std::erase_if(dtypes, std::not_fn(has_gradient));

  InputKinds kinds;
  for (int count = random.one_of({1, 1, 2, 2, 2, 2, 3, 3, 4}); count > 0; --count) {
    InputKind kind{random.pick(kinds.empty() ? dtypes : policy.dtypes)};
    for (int rank = random.chance(0.04) ? 0
                                        : random.one_of({1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, large > 0 ? 2 : 4});
         rank > 0; --rank) {
      kind.sizes.push_back(random.pick(sizes));
    }
    if (large > 0 && !kind.sizes.empty()) random.pick(kind.sizes) = large;
    // Two long dims reach the kernels that tile, or that split a reduction.
    if (large > 0 && large <= 70 && kind.sizes.size() == 2 && random.chance(0.15))
      kind.sizes = {large, large < 32 ? large + random.between(0, 1) : 33};
    if (!kinds.empty() && random.chance(0.8)) kind.dtype = kinds.back().dtype;
    if (!kinds.empty() && random.chance(0.6)) kind.sizes = kinds.back().sizes;
    if (gradients && has_gradient(kind.dtype) && (kinds.empty() || random.chance(0.65))) {
      kind.history = !kinds.empty() && random.chance(0.5) ? kinds.front().history
                                                          : random.one_of({History::Leaf, History::NonLeaf});
    }
    kinds.push_back(std::move(kind));
  }
  return kinds;
}

InputKinds input_kinds_of(const Block& call) {
  oracle::Rehearsal rehearsal;
  if (!rehearsal.execute(call)) return {};
  InputKinds kinds;
  for (const Var var : call.returns) {
    const std::optional<oracle::TensorInfo> input = rehearsal.tensor(var);
    if (!input) return {};
    kinds.push_back({input->dtype, input->sizes,
                     !input->requires_grad             ? History::None
                     : input->is_writable_in_grad_mode ? History::NonLeaf
                                                       : History::Leaf});
  }
  return kinds;
}

InputKinds with_other_sizes(Random& random, InputKinds kinds) {
  std::map<std::int64_t, std::int64_t> changed;
  // Compilers specialise on 0 and 1. A call that keeps clear of both is left to the other guards.
  const bool stays_general = random.chance(0.5);
  for (InputKind& kind : kinds) {
    for (std::int64_t& size : kind.sizes) {
      if (stays_general && size < 2) continue;
      if (!changed.contains(size) && stays_general) changed[size] = random.between(2, 5);
      if (!changed.contains(size))
        changed[size] = changed.empty() || random.chance(0.5) ? any_size(random, 0.4) : size;
      size = changed[size];
    }
  }
  return kinds;
}

InputKinds with_an_empty_batch(InputKinds kinds) {
  const Ints widest =
      std::ranges::max(kinds, {}, [](const InputKind& kind) { return kind.sizes.size(); }).sizes;
  for (InputKind& kind : kinds) {
    // Equal sizes stay equal, but for the last of a matrix, which keeps the strides above 1.
    const bool keeps_last = kind.sizes.size() > 1;
    if (!widest.empty())
      std::replace(kind.sizes.begin(), kind.sizes.end() - (keeps_last ? 1 : 0), widest[0], std::int64_t{0});
  }
  return kinds;
}

void nudge(Random& random, Block& call) {
  Statement& statement = random.pick(call.statements);
  std::vector<Expr*> numbers;
  for_each_expr(statement, [&](Expr& expr) {
    if (expr.kind == Expr::Kind::Int) numbers.push_back(&expr);
  });
  const std::int64_t step = random.one_of({-2, -1, 1, 2});
  if (statement.op == "tensor" && statement.arguments.size() > 2) {
    random.shuffle(statement.arguments[2].items);
  } else if (statement.op == "tensor" && statement.keyword("start") == nullptr && random.chance(0.7)) {
    statement.keywords.push_back({"start", random.between(-2, 3)});
  } else if (statement.op == "slice.Tensor" && numbers.size() >= 3 && random.chance(0.8)) {
    for (Expr* bound : {numbers[1], numbers[2]}) bound->integer += step;
  } else if (!numbers.empty()) {
    random.pick(numbers)->integer += step;
  }
}

void give_other_values(Random& random, Block& call) {
  for (Statement& statement : call.statements) {
    if (statement.op != "tensor" || random.chance(0.3)) continue;
    if (statement.arguments.size() > 2) {
      random.shuffle(statement.arguments[2].items);
    } else {
      std::erase_if(statement.keywords, [](const Keyword& keyword) { return keyword.name == "start"; });
      statement.keywords.push_back({"start", random.between(-12, 12)});
    }
  }
}

Block nearby_call(Random& random, const Block& call) {
  constexpr int kTries = 4;
  const InputKinds kinds = input_kinds_of(call);
  for (int tries = 0; tries < kTries; ++tries) {
    Block nudged = call;
    nudge(random, nudged);
    if (std::ranges::equal(input_kinds_of(nudged), kinds, [](const InputKind& a, const InputKind& b) {
          return a.dtype == b.dtype && a.sizes.size() == b.sizes.size();
        }))
      return nudged;
  }
  return call;
}

Block make_call(std::uint64_t layout_seed, const InputKinds& kinds, double shuffled) {
  return CallWriter(layout_seed, shuffled).write(kinds);
}

}  // namespace stridefuzz::fuzzers
