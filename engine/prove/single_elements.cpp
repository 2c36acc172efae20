#include "engine/prove/single_elements.h"

#include <ranges>

namespace stridefuzz::engine {
namespace {

constexpr std::int64_t kMostElements = 2048;
constexpr std::size_t kMostValues = 200'000;
constexpr std::size_t kMostDistances = 20'000;
constexpr std::int64_t kMostComparisons = 20'000'000;

GiveUp too_many() { return {"it has too many elements to compare one by one"}; }

std::size_t count_of(const Shape& shape) {
  if (product(shape).hint() > kMostElements) throw too_many();
  return product(shape).hint();
}

}  // namespace

SingleElements::SingleElements(Solver& solver)
    : solver_(solver),
      context_(solver.context),
      sort_(context_.uninterpreted_sort("Element")),
      distinct_(context_) {}

unsigned SingleElements::keep(const z3::expr& formula) {
  const z3::expr simple = formula.simplify();
  return kept_.emplace(simple.id(), simple).first->first;
}

int SingleElements::add_array(std::vector<ValueId> elements) {
  if (values_.size() > kMostValues) throw too_many();
  arrays_.push_back(std::move(elements));
  return static_cast<int>(arrays_.size()) - 1;
}

int SingleElements::input(int storage) {
  memories_.push_back({storage});
  return static_cast<int>(memories_.size()) - 1;
}

std::optional<std::int64_t> SingleElements::distance(const Address& from, const Address& to) {
  if (++comparisons_ > kMostComparisons || distances_.size() > kMostDistances) throw too_many();
  if (from.base == to.base) return to.displacement - from.displacement;
  const auto [entry, is_new] = distances_.try_emplace({from.base, to.base});
  if (std::int64_t number = 0;
      is_new && (kept_.at(to.base) - kept_.at(from.base)).simplify().is_numeral_i64(number))
    entry->second = number;
  const std::optional<std::int64_t> between_bases = entry->second;
  return between_bases ? std::optional(*between_bases + to.displacement - from.displacement) : std::nullopt;
}

std::vector<SingleElements::Address> SingleElements::addresses_of(const Node& access, int width,
                                                                  int offsets) {
  const auto moved = [&](Address address, const z3::expr& elements, std::int64_t times) {
    std::int64_t number = 0;
    if (times == 0 || elements.is_numeral_i64(number))
      return Address{address.base, address.displacement + number * times * width};
    return Address{keep(kept_.at(address.base) + elements * context_.int_val(times * width)),
                   address.displacement};
  };
  if (count_of(access.shape()) == 0) return {};
  std::vector addresses{moved({keep(context_.int_val(0)), 0}, solver_.integer(access.layout.offset), 1)};
  for (int dim = 0; dim < access.layout.rank(); ++dim) {
    const z3::expr stride = solver_.integer(access.layout.strides[dim]);
    for (const Address& row : std::exchange(addresses, {})) {
      for (std::int64_t index = 0; index < access.shape()[dim].hint(); ++index)
        addresses.push_back(moved(row, stride, index));
    }
  }
  for (std::size_t i = 0; offsets != kNone && i < addresses.size(); ++i) {
    const ValueId offset = arrays_[offsets][i];
    const z3::expr number =
        values_[offset].kind == Value::Kind::Constant
            ? context_.int_val(values_[offset].tag)
            : context_.function("number", sort_, context_.int_sort())(lowered(offset).value);
    addresses[i] = moved(addresses[i], number, 1);
  }
  return addresses;
}

std::vector<ValueId> SingleElements::fold(const Node& node, const Shape& shape,
                                          const std::vector<ValueId>& terms) {
  std::vector totals(count_of(node.shape()),
                     values_.add({.kind = Value::Kind::Reduce, .dtype = node.dtype, .math = node.math}));
  for (std::size_t i = 0; i < terms.size(); ++i) {
    std::size_t place = 0;
    std::size_t step = 1;
    std::size_t rest = i;
    for (int dim = node.layout.rank(); dim-- > 0; rest /= shape[dim].hint()) {
      if (node.reduces(dim)) continue;
      place += rest % shape[dim].hint() * step;
      step *= shape[dim].hint();
    }
    totals[place] = values_.map(node.math, node.dtype, {totals[place], terms[i], kNone});
  }
  return totals;
}

int SingleElements::compute(const Node& node, const Node& first, const Operands& operands) {
  if (node.kind == Node::Kind::Reduce) return add_array(fold(node, first.shape(), arrays_[operands[0]]));
  std::vector elements(count_of(node.shape()), values_.constant(node.constant, node.dtype));
  const std::vector<Address> addresses =
      node.kind == Node::Kind::Index ? addresses_of(node, 1, kNone) : std::vector<Address>();
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const unsigned index = keep(formula_of(addresses[i]));
    std::int64_t number = 0;
    elements[i] = kept_.at(index).is_numeral_i64(number)
                      ? values_.constant({number}, node.dtype)
                      : values_.add({Value::Kind::Index, node.dtype, index});
  }
  for (std::size_t i = 0; node.kind == Node::Kind::Map && i < elements.size(); ++i) {
    Operands own = operands;
    for (int& operand : own) operand = operand == kNone ? kNone : arrays_[operand][i];
    elements[i] = values_.map(node.math, node.dtype, own);
  }
  return add_array(std::move(elements));
}

ValueId SingleElements::load(const Memory& memory, const Address& address, DType dtype) {
  std::vector<const Cell*> candidates;  // The latest first.
  ValueId value = kNone;
  for (const Cell& cell : std::views::reverse(memory.cells)) {
    const std::optional<std::int64_t> gap = distance(address, cell.address);
    if (gap && (*gap >= element_size(dtype) || -*gap >= element_size(cell.dtype))) continue;
    if (gap == 0 && cell.dtype == dtype) {
      value = cell.value;
      break;
    }
    candidates.push_back(&cell);
  }
  if (value == kNone && memory.storage == kNone) value = values_.add({});
  if (value == kNone) {
    const ValueId storage = values_.constant({memory.storage}, DType::Int64);
    value = values_.add({Value::Kind::Input, dtype, keep(formula_of(address)), {storage, kNone, kNone}});
  }
  for (const Cell* cell : std::views::reverse(candidates)) {
    const z3::expr gap = formula_of(cell->address) - formula_of(address);
    const ValueId found =
        cell->dtype == dtype
            ? cell->value
            : values_.add({Value::Kind::Mixture, dtype, keep(gap), {cell->value, value, kNone}});
    const z3::expr meets =
        cell->dtype == dtype ? gap == 0 : gap < element_size(dtype) && -gap < element_size(cell->dtype);
    if (found != value) value = values_.add({Value::Kind::Choice, dtype, keep(meets), {found, value, kNone}});
  }
  if (kept_.size() > kMostDistances) throw too_many();
  return value;
}

int SingleElements::read(int memory, SymInt /*bytes*/, const Node& access, int offsets) {
  std::vector<ValueId> elements;
  for (const Address& address : addresses_of(access, element_size(access.dtype), offsets))
    elements.push_back(load(memories_[memory], address, access.dtype));
  return add_array(std::move(elements));
}

int SingleElements::write(int memory, const Node& access, int array, int offsets) {
  Memory& written = memories_.emplace_back(Memory(memories_[memory]));
  const std::vector<Address> addresses = addresses_of(access, element_size(access.dtype), offsets);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    ValueId value = arrays_[array][i];
    if (access.accumulates)
      value = values_.map(Math::Add, access.dtype, {load(written, addresses[i], access.dtype), value, kNone});
    for (std::size_t j = 0; j < i && !access.accumulates && !access.indirect; ++j) {
      if (!distance(addresses[j], addresses[i]) && arrays_[array][j] != value)
        distinct_.push_back(formula_of(addresses[j]) != formula_of(addresses[i]));
    }
    written.cells.push_back({addresses[i], access.dtype, value});
  }
  return static_cast<int>(memories_.size()) - 1;
}

const SingleElements::Lowered& SingleElements::lowered(ValueId id) {
  if (const auto known = lowered_.find(id); known != lowered_.end()) return known->second;
  using enum Value::Kind;
  const Value& value = values_[id];
  const auto operand = [&](int slot) -> const Lowered& { return lowered(value.operands[slot]); };
  if (value.kind == Choice) {
    const z3::expr& condition = kept_.at(value.tag);
    return lowered_
        .emplace(id, Lowered{z3::ite(condition, operand(0).value, operand(1).value),
                             z3::ite(condition, operand(0).is_defined, operand(1).is_defined)})
        .first->second;
  }
  std::string name = fmt::format("{} {} {} {}", static_cast<int>(value.kind), value.math, value.dtype,
                                 value.kind == Constant ? value.tag : 0);
  z3::expr_vector arguments(context_);
  z3::expr is_defined = context_.bool_val(value.kind != Undefined);
  for (int slot = 0; slot < 3 && value.operands[slot] != kNone; ++slot) {
    name += fmt::format(" {}", values_[value.operands[slot]].dtype);
    arguments.push_back(operand(slot).value);
    if (value.kind == Map && !operand(slot).is_defined.is_true())
      is_defined = is_defined && operand(slot).is_defined;
  }
  if (value.kind == Map && value.math == Math::Select) {
    const z3::expr chooses = context_.function("truth", sort_, context_.bool_sort())(operand(0).value);
    is_defined = operand(0).is_defined && z3::ite(chooses, operand(1).is_defined, operand(2).is_defined);
  }
  if (value.kind == Index || value.kind == Input || value.kind == Mixture)
    arguments.push_back(kept_.at(value.tag));
  z3::sort_vector sorts(context_);
  for (const z3::expr& argument : arguments) sorts.push_back(argument.get_sort());
  return lowered_.emplace(id, Lowered{context_.function(name.c_str(), sorts, sort_)(arguments), is_defined})
      .first->second;
}

z3::expr SingleElements::differ(int after, int before) {
  std::set<std::pair<Address, DType>> written;
  for (const int memory : {after, before}) {
    for (const Cell& cell : memories_[memory].cells) written.emplace(cell.address, cell.dtype);
  }
  z3::expr_vector differences(context_);
  // With other contents below them, the two differ wherever nothing is written.
  const int below = memories_[before].storage;
  differences.push_back(context_.bool_val(below != kNone && below != memories_[after].storage));
  for (const auto& [address, dtype] : written) {
    const ValueId is = load(memories_[after], address, dtype);
    const ValueId was = load(memories_[before], address, dtype);
    if (is != was)
      differences.push_back(lowered(was).is_defined &&
                            (!lowered(is).is_defined || lowered(is).value != lowered(was).value));
  }
  return z3::mk_or(differences);
}

}  // namespace stridefuzz::engine
