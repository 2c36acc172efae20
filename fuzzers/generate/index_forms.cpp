// Operators that take an index or a mask.

#include <numeric>

#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"
#include "oracle/eager/initial_data.h"

namespace stridefuzz::fuzzers {
namespace {

using B = ProgramBuilder&;
using Call = Form::Call;
using enum Needs;

/// A plain write must not name one element twice.
enum class Repeats : std::uint8_t { Allowed, Never };

Ints some_places(B b, std::int64_t size, std::int64_t count, Repeats repeats) {
  Ints places(size);
  std::iota(places.begin(), places.end(), 0);
  b.random.shuffle(places);
  places.resize(std::min(count, size));
  if (repeats == Repeats::Allowed && places.size() > 1 && b.random.chance(0.5))
    places.back() = places.front();
  return places;
}

Var literal(B b, const Ints& sizes, const Ints& data, DType dtype = DType::Int64) {
  return b.op("tensor", {dtype, sizes, data});
}

/// Places along `dim`, in a tensor of one dim: written out, computed from the size, or from data.
Var index_for(B b, Var x, int dim, Repeats repeats) {
  if (b[x].rank() > 0 && b.random.chance(0.2))
    return b.op("arange.start_step", {minus(b.size(x, dim), 1), -1, b.random.between(-2, -1)});
  const std::optional<Var> live = b.tensor_where([&](Var other) {
    return is_integer(b[other].dtype) && element_size(b[other].dtype) >= 4 && b[other].rank() == 1;
  });
  if (live && b[x].rank() > 0 && b.random.chance(0.4))
    return b.op("remainder.Scalar", {*live, b.size(x, dim)});
  const Ints places =
      some_places(b, b.smallest_size(x, dim), b.random.one_of({0, 1, 1, 2, 2, 2, 3, 3}), repeats);
  return literal(b, places.size() == 1 && b.random.chance(0.2) ? Ints() : Ints{std::ssize(places)}, places);
}

/// An index of the rank of `x`, as gather and scatter take it.
Var index_like(B b, Var x, int dim, Repeats repeats) {
  if (b.random.chance(0.25)) return b.op("argmax", {x, dim, true});
  Ints sizes(b[x].rank());
  for (int axis = 0; axis < b[x].rank(); ++axis)
    sizes[axis] = std::min<std::int64_t>(b.smallest_size(x, axis), b.random.one_of({1, 2, 2}));
  const std::int64_t size = b.smallest_size(x, dim);
  const Ints places = some_places(b, size, 2, repeats);
  const Ints strides = oracle::contiguous_strides(sizes);
  Ints data(oracle::storage_needed(sizes, strides, 0));
  for (std::int64_t i = 0; i < std::ssize(data) && !sizes.empty(); ++i)
    data[i] = (places[i / strides[dim] % sizes[dim]] + i % strides[dim]) % size;
  return literal(b, sizes, data);
}

/// The list in `x[:, i, j]` or `x[mask]`.
Expr subscripts_for(B b, Var x, Repeats repeats) {
  const int first = any_dim(b, x);
  std::vector<Expr> items(first);
  if (b.random.chance(0.25)) return Expr::list({mask_for(b, x)});
  if (b.random.chance(0.15)) {
    items.emplace_back(b.op("ne.Scalar", {b.op("arange", {b.size(x, first)}), b.random.between(0, 1)}));
    return Expr::list(std::move(items));
  }
  const std::int64_t count = b.random.one_of({0, 1, 2, 2, 2, 3});
  const DType dtype = b.random.chance(0.1) ? DType::Int32 : DType::Int64;
  for (int dim = first; dim < b[x].rank() && (dim == first || b.random.chance(0.5)); ++dim) {
    if (dim > first && dim + 1 < b[x].rank() && b.random.chance(0.6)) {
      items.emplace_back();
      continue;
    }
    const std::int64_t size = b.smallest_size(x, dim);
    Ints places = some_places(b, size, count, repeats);
    if (!places.empty() && b.random.chance(0.2)) places[0] -= size;
    items.emplace_back(literal(
        b, b.random.chance(0.25) ? Ints{std::ssize(places), 1} : Ints{std::ssize(places)}, places, dtype));
  }
  return Expr::list(std::move(items));
}

/// A tensor of the sizes and dtype of `x`, from which to take what is written.
Var donor_for(B b, Var x) {
  const auto matches = [](const TensorInfo& a, const TensorInfo& c) {
    return a.sizes == c.sizes && a.dtype == c.dtype;
  };
  const std::optional<Var> live =
      b.tensor_where([&](Var other) { return other != x && b.in_every_call(other, x, matches); });
  return live ? *live : b.op("add.Tensor", {x, number_for(b, x)});
}

template <Var (*kIndex)(B, Var, int, Repeats), Repeats kRepeats = Repeats::Allowed>
Call at_index(B b, Var x) {
  const int dim = any_dim(b, x);
  return {{x, signed_dim(b, x, dim), kIndex(b, x, dim, kRepeats)}};
}

/// The source has the shape that `read` gives with the same index.
Call with_source(B b, Call call, const char* read) {
  call.arguments.emplace_back(
      b.op(read, {donor_for(b, call.arguments[0].var()), call.arguments[1], call.arguments[2]}));
  return call;
}

Call with_number(B b, Call call) {
  call.arguments.push_back(number_for(b, call.arguments[0].var()));
  return call;
}

Call read_into(B b, Var x, Call (*read)(B, Var)) {
  return {read(b, stranger_to(b, x)).arguments, {{"out", x}}};
}

Call index_add(B b, Var x) {
  Call call = with_source(b, at_index<index_for>(b, x), "index_select");
  if (b.random.chance(0.2)) call.keywords.push_back({"alpha", b.random.one_of({2, -1})});
  return call;
}

Call index_put(B b, Var x) {
  const bool adds = b.random.chance(0.4);
  const Expr subscripts = subscripts_for(b, x, adds ? Repeats::Allowed : Repeats::Never);
  const Var values = b.random.chance(0.4) ? b.op("scalar_tensor", {number_for(b, x)}, {{"dtype", b[x].dtype}})
                                          : b.op("index.Tensor", {donor_for(b, x), subscripts});
  return {{x, subscripts, values, adds}};
}

Call take(B b, Var x) {
  std::int64_t elements = 1;
  for (int dim = 0; dim < b[x].rank(); ++dim) elements *= b.smallest_size(x, dim);
  Ints places = some_places(b, elements, b.random.between(0, 3), Repeats::Allowed);
  if (!places.empty() && b.random.chance(0.3)) places[0] -= elements;
  return {{x, literal(b, b.random.chance(0.25) ? Ints{1, std::ssize(places)} : Ints{std::ssize(places)},
                      places)}};
}

Call embedding(B b, Var x) {
  const Var rows = index_for(b, x, 0, Repeats::Allowed);
  return {{x, b.random.chance(0.3) ? b.op("unsqueeze", {rows, 0}) : rows}};
}

}  // namespace

std::vector<Form> index_forms(Role role) {
  if (role != Role::Compute && role != Role::Write) return {};
  // Each write also has a form that works on a copy.
  std::vector<Form> forms{
      {"index_put_", 2.5, index_put, Dims},
      {"index_add_", 1.5, index_add},
      {"index_copy_", 1,
       [](B b, Var x) { return with_source(b, at_index<index_for, Repeats::Never>(b, x), "index_select"); }},
      {"index_fill_.int_Scalar", 0.5, [](B b, Var x) { return with_number(b, at_index<index_for>(b, x)); }},
      {"scatter_.src", 1,
       [](B b, Var x) { return with_source(b, at_index<index_like, Repeats::Never>(b, x), "gather"); }},
      {"scatter_.value", 0.6, [](B b, Var x) { return with_number(b, at_index<index_like>(b, x)); }},
      {"scatter_add_", 1, [](B b, Var x) { return with_source(b, at_index<index_like>(b, x), "gather"); }},
      {"masked_fill_.Scalar", 1.5, [](B b, Var x) { return with_number(b, {{x, mask_for(b, x)}}); }},
      {"masked_fill_.Tensor", 0.4,
       [](B b, Var x) { return Call{{x, mask_for(b, x), b.op("sum", {b.tensor()})}}; }},
      {"masked_scatter_", 0.6, [](B b, Var x) { return Call{{x, mask_for(b, x), donor_for(b, x)}}; }, Small},
  };
  if (role == Role::Write) {
    forms.push_back(
        {"index_select.out", 0.1, [](B b, Var x) { return read_into(b, x, at_index<index_for>); }});
    forms.push_back({"gather.out", 0.1, [](B b, Var x) { return read_into(b, x, at_index<index_like>); }});
    return forms;
  }
  for (Form& form : forms) {
    form.op.erase(std::min(form.op.find('.'), form.op.size()) - 1, 1);
    form.weight /= 3;
  }
  forms.insert(
      forms.end(),
      {
          {"index.Tensor", 1.5, [](B b, Var x) { return Call{{x, subscripts_for(b, x, Repeats::Allowed)}}; },
           Dims},
          {"index_select", 1, at_index<index_for>},
          {"gather", 1, at_index<index_like>},
          {"take", 0.3, take},
          {"embedding", 0.3, embedding, Matrix},
          {"nonzero", 0.3, alone, Small},
          {"masked_select", 0.4, [](B b, Var x) { return Call{{x, mask_for(b, x)}}; }, Small},
          {"_unique2", 0.2,
           [](B b, Var x) { return Call{{x, true, b.random.chance(0.5), b.random.chance(0.5)}}; }, Small},
      });
  return forms;
}

}  // namespace stridefuzz::fuzzers
