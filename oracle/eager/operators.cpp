#include "oracle/eager/operators.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>

#include "corpus/format/constructs.h"
#include "oracle/eager/invalid_code.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Type = Schema::Type;

constexpr std::array<c10::ScalarType, kDTypeCount> kScalarTypes{
    c10::ScalarType::Bool,   c10::ScalarType::Byte,         c10::ScalarType::Char,
    c10::ScalarType::Short,  c10::ScalarType::Int,          c10::ScalarType::Long,
    c10::ScalarType::Half,   c10::ScalarType::BFloat16,     c10::ScalarType::Float,
    c10::ScalarType::Double, c10::ScalarType::ComplexFloat, c10::ScalarType::ComplexDouble};

Type type_of(c10::TypeKind kind) {
  switch (kind) {
    case c10::TypeKind::TensorType: return Type::Tensor;
    case c10::TypeKind::StorageType: return Type::Storage;
    case c10::TypeKind::SymIntType:
    case c10::TypeKind::IntType: return Type::Int;
    case c10::TypeKind::FloatType: return Type::Float;
    case c10::TypeKind::SymBoolType:
    case c10::TypeKind::BoolType: return Type::Bool;
    case c10::TypeKind::NumberType: return Type::Scalar;
    case c10::TypeKind::StringType: return Type::String;
    case c10::TypeKind::ScalarTypeType: return Type::DType;
    case c10::TypeKind::LayoutType: return Type::Layout;
    case c10::TypeKind::MemoryFormatType: return Type::MemoryFormat;
    case c10::TypeKind::DeviceObjType: return Type::Device;
    default: return Type::Other;
  }
}

Schema::Slot slot_of(const c10::Argument& argument) {
  c10::TypePtr type = argument.real_type();
  const auto unwrap = [&](c10::TypeKind wrapper) {
    const bool wrapped = type->kind() == wrapper;
    if (wrapped) type = type->containedType(0);
    return wrapped;
  };
  Schema::Slot slot{.name = argument.name()};
  slot.optional = unwrap(c10::TypeKind::OptionalType);
  slot.list = unwrap(c10::TypeKind::ListType);
  slot.optional_items = unwrap(c10::TypeKind::OptionalType);
  slot.type = type_of(type->kind());
  slot.symbolic = type->kind() == c10::TypeKind::SymIntType;
  slot.fixed_length = argument.N().value_or(0);
  slot.written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
  for (const c10::AliasInfo* info = argument.alias_info(); info != nullptr;
       info = info->containedTypes().empty() ? nullptr : info->containedTypes().data()) {
    for (const c10::Symbol set : info->beforeSets()) slot.alias_set = set.toUnqualString();
  }
  slot.keyword_only = argument.kwarg_only();
  slot.has_default = argument.default_value().has_value();
  return slot;
}

Operator describe(std::string_view name, const c10::FunctionSchema& schema,
                  std::function<void(Stack&)> call) {
  Operator op{.schema = {.text = without_aten(c10::toString(schema))},
              .family = std::string(name.substr(0, name.find('.'))),
              .call = std::move(call)};
  if (op.family.ends_with('_') && !op.family.ends_with("__")) op.family.pop_back();
  for (const c10::Argument& argument : schema.arguments()) {
    op.schema.arguments.push_back(slot_of(argument));
    op.defaults.push_back(argument.default_value().value_or(c10::IValue()));
  }
  for (const c10::Argument& result : schema.returns()) op.schema.returns.push_back(slot_of(result));
  return op;
}

Operator describe(const Builtin& builtin) {
  Operator op = describe(builtin.name, torch::jit::parseSchema(std::string(builtin.name) + builtin.signature),
                         builtin.call);
  for (Schema::Slot& slot : op.schema.arguments) {
    if (slot.type == Type::String) slot.type = Type::Helper;
  }
  op.changes_metadata = builtin.name == "register_hook" || builtin.name == "resize_storage";
  if (runs_helpers(builtin.name)) op.schema.effect = Schema::Effect::Write;  // It may do anything.
  if (op.changes_metadata || builtin.name == "rebind") op.schema.effect = Schema::Effect::Relayout;
  return op;
}

std::optional<Operator> look_up(std::string_view name) {
  for (const Builtin& builtin : builtins()) {
    if (name == builtin.name) return describe(builtin);
  }

  const std::vector<std::string_view> parts = split(name, ".");
  const std::string qualified = (contains(name, "::") ? "" : "aten::") + std::string(parts[0]);
  const auto handle =
      c10::Dispatcher::singleton().findSchema({qualified, std::string(parts.size() > 1 ? parts[1] : "")});
  if (!handle) return std::nullopt;
  Operator op =
      describe(name, handle->schema(), [handle = *handle](Stack& stack) { handle.callBoxed(stack); });
  // With an index for a dim that is not there, these write past a vector. No run may risk that, watched or
  // not.
  if (op.family.starts_with("_unsafe_masked_index")) {
    op.call = [handle = *handle](Stack& stack) {
      TORCH_CHECK(std::ssize(stack[2].toListRef()) <= stack[0].toTensor().dim(), "too many indices");
      handle.callBoxed(stack);
    };
  }
  op.pointwise = handle->hasTag(at::Tag::pointwise);
  const bool aliases = !handle->schema().is_mutable() && !op.schema.returns.empty() &&
                       handle->schema().returns()[0].alias_info() != nullptr;
  op.always_views = aliases && !handle->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
  op.is_custom = std::ranges::count(custom_operators(), name) > 0;
  op.has_meta_kernel = handle->hasKernelForDispatchKey(c10::DispatchKey::Meta);
  op.seeded = handle->hasTag(at::Tag::nondeterministic_seeded);
  op.changes_metadata = handle->hasTag(at::Tag::inplace_view) || op.family == "set" ||
                        op.family == "set_data" || op.family == "shallow_copy_data" ||
                        op.family == "requires_grad" || op.family == "retain_grad";
  op.schema.depends_on_data = handle->hasTag(at::Tag::dynamic_output_shape) ||
                              handle->hasTag(at::Tag::data_dependent_output) || op.family == "item";
  using enum Schema::Effect;
  const bool hides_its_view =
      op.family == "data" || op.family == "_unsafe_view" || op.family.starts_with("unsafe_");
  op.schema.effect = op.changes_metadata             ? Relayout
                     : handle->schema().is_mutable() ? Write
                     : aliases || hides_its_view     ? View
                                                     : Compute;
  return op;
}

Expr expr_of(const c10::IValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return Expr::string(value.toStringRef());
  if (!value.isList()) return {};
  std::vector<Expr> items;
  for (const c10::IValue& item : value.toListRef()) items.push_back(expr_of(item));
  return Expr::list(std::move(items));
}

}  // namespace

bool Operator::takes_number_for(const Schema::Slot& slot) const {
  constexpr std::array<std::string_view, 9> kFamilies{
      "add", "sub", "rsub", "mul", "div", "true_divide", "floor_divide", "remainder", "copy"};
  return !slot.written && std::ranges::count(kFamilies, family) > 0;
}

bool Operator::leaves_undefined() const { return contains(family, "empty") && !contains(family, "::"); }

std::string without_aten(std::string name) {
  return name.erase(0, name.starts_with("aten::") ? name.find(':') + 2 : 0);
}

const Operator* find_operator(std::string_view name) {
  static StringMap<Operator> known;
  if (const auto found = known.find(name); found != known.end()) return &found->second;
  std::optional<Operator> op = look_up(name);
  return op ? &known.emplace(name, std::move(*op)).first->second : nullptr;
}

const Schema* find_schema(std::string_view op) {
  const Operator* found = find_operator(op);
  return found != nullptr ? &found->schema : nullptr;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Builtin& builtin : builtins()) names.emplace_back(builtin.name);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (c10::Dispatcher::singleton().findSchema(name)) names.push_back(without_aten(c10::toString(name)));
  }
  std::ranges::sort(names);
  return names;
}

Expr default_of(std::string_view op, std::size_t argument) {
  const Operator& found = *find_operator(op);
  const c10::IValue& value = found.defaults[argument];
  const Type type = found.schema.arguments[argument].type;
  if (value.isInt() && type == Type::DType) return dtype_of(value.toScalarType());
  if (value.isInt() && type == Type::MemoryFormat) return Expr::word("contiguous_format");
  if (value.isInt() && type == Type::Layout) return Expr::word("strided");
  return expr_of(value);
}

c10::ScalarType scalar_type_of(DType dtype) { return kScalarTypes[static_cast<int>(dtype)]; }

DType dtype_of(c10::ScalarType type) {
  const auto index = std::ranges::find(kScalarTypes, type) - kScalarTypes.begin();
  if (index == kDTypeCount)
    throw IllDefined(InvalidCode::UnsupportedTensor, "a tensor is of dtype {}, which a case cannot name",
                     c10::toString(type));
  return static_cast<DType>(index);
}

c10::IValue argument_named(const Operator& op, const Stack& arguments, std::string_view name) {
  const auto slot = std::ranges::find(op.schema.arguments, name, &Schema::Slot::name);
  return slot == op.schema.arguments.end() ? c10::IValue() : arguments[slot - op.schema.arguments.begin()];
}

}  // namespace stridefuzz::oracle
