// Arguments from names and types, and from what eager says is wrong with them.

#include <algorithm>
#include <numeric>

#include "fuzzers/sweep/draft.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using Slot = oracle::Schema::Slot;
using Type = oracle::Schema::Type;
using Data = TensorDraft::Data;

bool mentions(const Slot& slot, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return contains(slot.name, word); });
}

DType any_dtype(Random& random) {
  using enum DType;
  return random.one_of({Float32, Float32, Float32, Int64, Int64, Int32, Bool, Complex64, Complex64, Float64,
                        UInt8, Int8, Float16, BFloat16});
}

/// Most operators want their tensors alike, so the arguments of one guess follow one theme.
struct Theme {
  DType dtype;
  Ints sizes;
  std::size_t list_length;
};

Theme any_theme(Random& random) {
  const DType dtype = random.chance(0.7) ? DType::Float32 : any_dtype(random);
  const std::size_t rank = random.one_of({2, 2, 2, 2, 1, 1, 3, 3, 4, 4, 5, 0});
  return {dtype, Ints(rank, random.one_of({2, 2, 2, 2, 3, 1})), random.one_of<std::size_t>({1, 2, 2})};
}

TensorDraft usual_tensor(const Slot& slot, const Theme& theme, Random& random) {
  TensorDraft tensor{theme.dtype, theme.sizes};
  if (mentions(slot, {"ind", "offsets", "lengths"})) tensor.dtype = DType::Int64;
  if (mentions(slot, {"pivots", "info"})) tensor = {DType::Int32, theme.sizes, Data::Ones};
  if (mentions(slot, {"mask", "condition"})) tensor.dtype = DType::Bool;
  if (slot.name == "target" && random.chance(0.5)) tensor.dtype = DType::Int64;
  const bool is_vector =
      mentions(slot, {"bias", "mean", "var", "invstd", "vec", "offsets", "pivots", "scale"}) ||
      (mentions(slot, {"weight", "index", "target"}) && random.chance(0.5));
  if (is_vector && !theme.sizes.empty()) tensor.sizes.resize(1);
  if (mentions(slot, {"steps", "lr", "found_inf", "grad_scale", "total_weight", "tracker"}) ||
      slot.name == "value")
    tensor.sizes.clear();
  if (slot.written && slot.keyword_only) tensor.sizes = {0};
  return tensor;
}

Expr usual_word(const Slot& slot, Random& random) {
  if (slot.name == "reduce") return Expr::string(random.one_of({"sum", "add", "mean", "prod"}));
  return Expr::string(
      random.one_of({"floor", "ortho", "none", "linear", "L", "fro", "reduced", "left", "constant", "i"}));
}

std::int64_t usual_integer(const Slot& slot, const Theme& theme, Random& random) {
  if (random.chance(0.3)) return random.one_of({0, 1, 1, 2, 2, -1, 3, 4});
  if (mentions(slot, {"dim1", "axis1", "dim2", "destination"})) return 1;
  if (mentions(slot, {"dim", "axis", "pad", "offset", "start", "index", "mode", "source", "low", "from",
                      "level", "min"}))
    return 0;
  if (mentions(slot, {"stride", "dilation", "kernel", "group", "step", "reduction", "factor", "layers"}))
    return 1;
  return theme.sizes.empty() ? 2 : theme.sizes[0];
}

Expr usual_constant(const Slot& slot, const Theme& theme, Random& random) {
  switch (slot.type) {
    case Type::Int: return usual_integer(slot, theme, random);
    case Type::Float: return random.one_of({0.5, 0.5, 0.25, 1.0, 2.0, 0.0});
    case Type::Bool: return random.chance(mentions(slot, {"mask", "train"}) ? 0.8 : 0.3);
    case Type::Scalar: return random.one_of<Expr>({2, 2, 1, 0.5, 3, 0});
    case Type::String: return usual_word(slot, random);
    case Type::DType: return random.chance(0.6) ? theme.dtype : any_dtype(random);
    case Type::Layout: return Expr::word("strided");
    case Type::MemoryFormat: return Expr::word("contiguous_format");
    case Type::Device: return Expr::word("cpu");
    default: return {};
  }
}

Expr usual_list(const Slot& slot, const Theme& theme, Random& random) {
  const std::size_t rank = theme.sizes.size();
  if (slot.type == Type::Int && slot.fixed_length == 0 && mentions(slot, {"size", "shape"}) &&
      random.chance(0.5))
    return theme.sizes;
  const std::size_t guessed =
      slot.type == Type::Scalar
          ? theme.list_length
          : random.one_of<std::size_t>({1, 1, 2, rank, rank, std::max<std::size_t>(rank, 3) - 2, 0, 4});
  std::vector<Expr> items(slot.fixed_length > 0 && random.chance(0.9) ? slot.fixed_length : guessed,
                          usual_constant(slot, theme, random));
  const bool counts_up =
      slot.type == Type::Int &&
      random.chance(mentions(slot, {"dim", "layout", "source", "destination"}) ? 0.9 : 0.05);
  for (std::size_t i = 0; counts_up && i < items.size(); ++i) items[i] = static_cast<std::int64_t>(i);
  return Expr::list(std::move(items));
}

ArgumentDraft usual_argument(const Slot& slot, const Theme& theme, Random& random) {
  if (slot.has_default && (slot.type == Type::Other || random.chance(0.7))) return {};
  if (slot.type == Type::Other || (slot.optional && random.chance(slot.written ? 0.2 : 0.4)))
    return {.constant = Expr()};
  if (slot.type != Type::Tensor && slot.type != Type::Storage)
    return {.constant = slot.list ? usual_list(slot, theme, random) : usual_constant(slot, theme, random)};
  return {std::vector(slot.list ? theme.list_length : 1, usual_tensor(slot, theme, random))};
}

/// The small numbers in a message, which are often the sizes that were expected.
Ints numbers_in(std::string_view text) {
  Ints numbers{1, 2, 3};
  std::int64_t number = -1;
  for (const char c : std::string(text) + " ") {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit && number >= 0 && number <= 16) numbers.push_back(number);
    number = is_digit ? std::min<std::int64_t>(std::max<std::int64_t>(number, 0) * 10 + (c - '0'), 100) : -1;
  }
  return numbers;
}

void amend(TensorDraft& tensor, const Ints& numbers, Random& random) {
  const TensorDraft old = tensor;
  switch (random.index(6)) {
    case 0: tensor.dtype = any_dtype(random); break;
    case 1:
      tensor.data = random.one_of({Data::Usual, Data::Zeros, Data::Ones, Data::FromZero, Data::FromOne});
      break;
    case 2: tensor.sizes.resize(random.index(6), tensor.sizes.empty() ? 2 : tensor.sizes[0]); break;
    case 3: tensor.sizes.assign(tensor.sizes.size(), random.pick(numbers)); break;
    default:
      if (!tensor.sizes.empty()) random.pick(tensor.sizes) = random.pick(numbers);
  }
  constexpr std::int64_t kMostElements = 256;
  if (std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), std::int64_t{1}, std::multiplies()) >
      kMostElements)
    tensor = old;
}

}  // namespace

Draft guess_call(const std::string& op, Random& random) {
  const Theme theme = any_theme(random);
  Draft draft{op};
  for (const Slot& slot : oracle::find_schema(op)->arguments)
    draft.arguments.push_back(usual_argument(slot, theme, random));
  return draft;
}

Draft amend_call(Draft draft, std::string_view complaint, Random& random) {
  const std::vector<Slot>& slots = oracle::find_schema(draft.op)->arguments;
  const Ints numbers = numbers_in(complaint);
  const auto suspicion = [&](const Slot& slot) {
    const bool is_named = contains(complaint, slot.name) ||
                          (slot.name == "self" && contains(complaint, "input")) ||
                          (slot.written && contains(complaint, "out"));
    return (is_named ? 5 : 1) * (slot.type == Type::Tensor ? 2 : 1);
  };
  for (int changes = slots.empty() ? 0 : random.one_of({1, 1, 1, 2, 2, 3}); changes > 0; --changes) {
    const Slot& slot = random.pick(slots, suspicion);
    ArgumentDraft& argument = draft.arguments[&slot - slots.data()];
    Theme theme = any_theme(random);
    if (const auto tensors = draft.tensors(); !tensors.empty() && random.chance(0.8)) {
      const TensorDraft& model = *random.pick(tensors).second;
      theme = {model.dtype, model.sizes, theme.list_length};
    }
    if (!argument.tensors.empty() && random.chance(0.75)) {
      TensorDraft& changed = random.pick(argument.tensors);
      amend(changed, numbers, random);
      if (random.chance(0.7))
        argument.tensors.assign(
            random.chance(0.8) || !slot.list ? argument.tensors.size() : random.between(1, 4),
            TensorDraft(changed));
    } else if (argument.constant && slot.type == Type::Int && slot.list != argument.constant->items.empty() &&
               random.chance(0.4)) {
      (argument.constant->items.empty() ? *argument.constant : random.pick(argument.constant->items)) =
          random.pick(numbers);
    } else {
      argument = slot.list && slot.type == Type::Tensor && &slot != slots.data() && random.chance(0.2)
                     ? ArgumentDraft{.constant = Expr::list({})}
                     : usual_argument(slot, theme, random);
    }
  }
  return draft;
}

}  // namespace stridefuzz::fuzzers
