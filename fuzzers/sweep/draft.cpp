#include "fuzzers/sweep/draft.h"

#include <algorithm>
#include <set>

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"
#include "oracle/client/library.h"
#include "oracle/eager/elements.h"
#include "oracle/eager/initial_data.h"
#include "oracle/validity/rehearsal.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using Data = TensorDraft::Data;

/// The usual fractions lie between 0 and 1, and make a square matrix positive definite.
double value_at(const TensorDraft& tensor, std::int64_t index, std::int64_t place) {
  if (tensor.data == Data::Zeros || tensor.data == Data::Ones) return tensor.data == Data::Ones ? 1 : 0;
  if (tensor.data != Data::Usual) return static_cast<double>(index + (tensor.data == Data::FromOne ? 1 : 0));
  if (tensor.dtype <= DType::Int64) return static_cast<double>(index % 2);
  const std::int64_t width = tensor.sizes.empty() ? 1 : tensor.sizes.back();
  const bool is_diagonal = index % width == index / width % width;
  return (is_diagonal ? 0.75 : 0.0625) + static_cast<double>((index + 3 * place) % 7) / 32;
}

Var append_tensor(Block& call, const TensorDraft& tensor) {
  constexpr std::int64_t kMargin = 2;
  constexpr int kUntouched = 7;
  const Ints strides = strides_for(tensor.layout, tensor.sizes);
  const std::int64_t offset = tensor.layout == Layout::Contiguous ? 0 : kMargin;
  std::vector<Expr> data(oracle::storage_needed(tensor.sizes, strides, offset) + offset, kUntouched);
  std::int64_t index = 0;
  for (const std::int64_t address : oracle::addresses_of(tensor.sizes, strides, offset)) {
    if (!tensor.values.empty()) {
      data[address] = tensor.values[index++ % tensor.values.size()];
      continue;
    }
    const double value = value_at(tensor, index++, std::ssize(call.returns));
    data[address] = tensor.dtype <= DType::Int64 ? Expr(static_cast<std::int64_t>(value)) : Expr(value);
  }
  std::vector<Keyword> layout;
  if (tensor.layout != Layout::Contiguous)
    layout = {{"strides", strides}, {"offset", offset}, {"storage", std::ssize(data)}};
  return call.append("tensor", {tensor.dtype, tensor.sizes, Expr::list(std::move(data))}, std::move(layout));
}

/// Each `out` has the sizes that the call gave it.
Draft with_fitting_outs(Draft draft) {
  const std::vector<Ints> sizes = oracle::PlainRun(draft.to_case()).sizes;
  const auto tensors = draft.tensors();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (tensors[i].first->written && tensors[i].first->keyword_only) tensors[i].second->sizes = sizes[i];
  }
  return draft;
}

/// A written tensor and another that looks like it become one object.
Draft aliased(Draft draft) {
  const auto tensors = draft.tensors();
  for (std::size_t later = tensors.size(); later-- > 0;) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      const auto& [a_slot, a] = tensors[earlier];
      const auto& [b_slot, b] = tensors[later];
      if (a_slot->written == b_slot->written || a->dtype != b->dtype || a->sizes != b->sizes) continue;
      b->same_as = earlier;
      return draft;
    }
  }
  return draft;
}

}  // namespace

std::vector<std::pair<const oracle::Schema::Slot*, TensorDraft*>> Draft::tensors() {
  std::vector<std::pair<const oracle::Schema::Slot*, TensorDraft*>> all;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (TensorDraft& tensor : arguments[i].tensors)
      all.emplace_back(&oracle::find_schema(op)->arguments[i], &tensor);
  }
  return all;
}

Case Draft::to_case() const {
  Case program{.calls = {Block()}};
  Block& call = program.calls[0];
  Statement statement{op};
  bool is_positional = true;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const oracle::Schema::Slot& slot = oracle::find_schema(op)->arguments[i];
    std::vector<Expr> parameters;
    for (const TensorDraft& tensor : arguments[i].tensors) {
      const Var made = tensor.same_as ? call.returns[*tensor.same_as] : append_tensor(call, tensor);
      call.returns.push_back(made);
      parameters.emplace_back(program.fn.add_variable(""));
    }
    const bool is_given = !parameters.empty() || arguments[i].constant;
    is_positional = is_positional && is_given && !slot.keyword_only;
    if (!is_given) continue;
    const Expr value = parameters.empty() ? *arguments[i].constant
                       : slot.list        ? Expr::list(parameters)
                                          : parameters[0];
    is_positional ? statement.arguments.push_back(value) : statement.keywords.push_back({slot.name, value});
  }
  program.fn.parameters = call.returns.size();
  program.fn.statements = {std::move(statement)};
  give_plain_names(program);
  return program;
}

std::vector<Draft> sample_calls(const std::string& op) {
  std::vector<Draft> drafts;
  for (const Json& sample : oracle::samples_of(op)) {
    Draft& draft = drafts.emplace_back(op);
    for (const Json& given : sample.at("arguments")) {
      ArgumentDraft& argument = draft.arguments.emplace_back();
      if (given.contains("constant")) argument.constant = parse_constant(given.value("constant", ""));
      for (const Json& tensor : given.value("tensors", Json::array())) {
        const std::optional<DType> dtype = dtype_named(tensor[0].get<std::string>());
        if (!dtype)
          throw InputError("a sample of {} has the dtype {}, which a case cannot name", op, tensor[0].dump());
        argument.tensors.push_back({.dtype = *dtype,
                                    .sizes = tensor[1],
                                    .values = parse_constant(tensor[2].get<std::string>()).items});
      }
    }
  }
  return drafts;
}

std::vector<Draft> at_the_edges_of_blocks(const Draft& valid, bool is_a_guess) {
  constexpr std::int64_t kMostElements = 20'000;
  std::set<std::int64_t> sizes;
  Draft copy = valid;
  for (const auto& [slot, tensor] : copy.tensors()) sizes.insert(tensor->sizes.begin(), tensor->sizes.end());
  // A guess with several sizes may be valid only by luck, as when one tensor is larger than it need be.
  if (is_a_guess && sizes.size() > 1) return {};
  std::vector<Draft> drafts;
  for (const std::int64_t size : sizes) {
    for (const std::int64_t edge : {17, 32, 33, 127, 128, 129, 257, 1024, 1025, 4097}) {
      Draft grown = valid;
      std::int64_t elements = 0;
      for (const auto& [slot, tensor] : grown.tensors()) {
        std::ranges::replace(tensor->sizes, size, edge);
        const bool is_huge = std::ranges::count(tensor->sizes, edge) > 3;
        elements = std::max(
            elements,
            is_huge ? INT64_MAX
                    : oracle::storage_needed(tensor->sizes, oracle::contiguous_strides(tensor->sizes), 0));
      }
      for (ArgumentDraft& argument : grown.arguments) {
        if (!is_a_guess && size > 2 && argument.constant == Expr(size)) argument.constant = edge;
      }
      if (size > 1 && edge > size && elements <= kMostElements) drafts.push_back(std::move(grown));
    }
  }
  return drafts;
}

std::vector<Draft> variants_of(const Draft& valid) {
  const Draft fitting = with_fitting_outs(valid);
  std::vector<Draft> variants{valid, fitting};
  for (const bool only_written : {true, false}) {
    for (const Layout layout : {Layout::AtAnOffset, Layout::WithGaps, Layout::Transposed}) {
      for (const auto& [slot, tensor] : variants.emplace_back(fitting).tensors()) {
        if (slot->written || !only_written) tensor->layout = layout;
      }
    }
  }
  for (const auto& [slot, tensor] : variants.emplace_back(valid).tensors()) {
    if (!tensor->sizes.empty()) tensor->sizes[0] = 0;
  }
  variants.push_back(aliased(fitting));
  // A user's kernel may assume a layout of one argument, and forget it for another.
  for (std::size_t i = 0; contains(valid.op, "::") && i < Draft(valid).tensors().size(); ++i) {
    for (const Layout layout : {Layout::WithGaps, Layout::Transposed})
      variants.emplace_back(fitting).tensors()[i].second->layout = layout;
  }
  return variants;
}

}  // namespace stridefuzz::fuzzers
