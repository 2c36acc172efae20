#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "oracle/checks/each.h"

// Storage, view family, version counter and identity are four separate relations.
namespace stridefuzz::oracle::checks {
namespace {

using Tensor = const TensorObservation&;
using Range = std::pair<std::size_t, std::size_t>;

/// Whether each place in `later` is related to the same earlier places in `earlier` on both sides.
Difference relation(const Sides& sides, Range earlier, Range later, int TensorObservation::* number,
                    std::string_view verb) {
  // The first place that has each number, on either side.
  std::unordered_map<int, std::size_t> in_eager;
  std::unordered_map<int, std::size_t> in_target;
  return first_among(
      sides, earlier.first, later.second, [&](std::size_t b, Tensor eager, Tensor target) -> Difference {
        const auto first = [&](std::unordered_map<int, std::size_t>& places, int key) {
          const auto found = b < earlier.second ? places.try_emplace(key, b).first : places.find(key);
          return found == places.end() ? b : found->second;
        };
        const std::size_t want = first(in_eager, eager.*number);
        const std::size_t got = first(in_target, target.*number);
        if (b < later.first || want == got) return std::nullopt;
        const std::string a = sides.name(std::min(want, got));
        return fmt::format("{} and {} {} {}", a, sides.name(b), verb, only_in(want < got));
      });
}

/// The object at the root of a tensor's view family.
int root_of(const Observation& side, std::size_t place) {
  return side.base_of(place).present ? side.base_of(place).object : side.tensors[place].object;
}

/// A root and a storage. After set_, one does not imply the other.
using Family = std::pair<int, int>;

Family family_of(const Observation& side, std::size_t place) {
  return {root_of(side, place), side.tensors[place].storage};
}

Ints reach_of(Tensor writer, std::size_t reader) {
  const auto reach = std::ranges::find(writer.reaches, static_cast<int>(reader), &Reach::reader);
  return reach == writer.reaches.end() ? Ints() : reach->elements;
}

}  // namespace

/// Goes by storage objects, not data pointers: unrelated empty tensors can both hold null.
Difference shared_storage(const Sides& sides) {
  const Range all{0, sides.handles()};
  if (Difference difference = relation(sides, all, all, &TensorObservation::storage, "share a storage"))
    return difference;
  return first_among(sides, 0, sides.handles(),
                     [&](std::size_t place, Tensor eager, Tensor target) -> Difference {
                       if (eager.storage == target.storage || std::min(eager.storage, target.storage) >= 0)
                         return std::nullopt;
                       const int input = -1 - (eager.is_on_input_storage() ? eager : target).storage;
                       const std::string tensor = sides.name(place);
                       return fmt::format("{} is on {} {}", tensor, sides.storage_name(input),
                                          only_in(eager.is_on_input_storage()));
                     });
}

Difference write_through(const Sides& sides) {
  if (!sides.eager.has_reaches || !sides.target.has_reaches) return std::nullopt;
  return first_among(
      sides, 0, sides.handles(), [&](std::size_t writer, Tensor eager, Tensor target) -> Difference {
        if (eager.reaches == target.reaches || eager.sizes != target.sizes) return std::nullopt;
        return first_among(
            sides, 0, sides.handles(),
            [&](std::size_t reader, Tensor eager_reader, Tensor target_reader) -> Difference {
              Ints want = reach_of(eager, reader);
              Ints got = reach_of(target, reader);
              const bool is_excused =
                  eager.values.depends_on_a_layout() || eager_reader.values.depends_on_a_layout();
              if (want == got || eager_reader.sizes != target_reader.sizes || is_excused) return std::nullopt;
              const std::string written = sides.name(writer);
              return fmt::format(
                  "a write to {} changes elements {:.80} of {} in eager, and {:.80} on the target", written,
                  fmt::to_string(want), sides.name(reader), fmt::to_string(got));
            });
      });
}

Difference returned_inputs(const Sides& sides) {
  return relation(sides, {0, sides.inputs()}, {sides.inputs(), sides.handles()}, &TensorObservation::object,
                  "are one object");
}

Difference output_identity(const Sides& sides) {
  const Range outputs{sides.inputs(), sides.handles()};
  return relation(sides, outputs, outputs, &TensorObservation::object, "are one object");
}

/// An input that set_ has moved is left out: compilers give its views the source as their base.
Difference input_bases(const Sides& sides) {
  std::map<Family, std::size_t> inputs;
  for (std::size_t input = 0; input < sides.inputs(); ++input) {
    if (sides.eager.tensors[input].storage == sides.eager.inputs[input].storage_on_entry)
      inputs.try_emplace(family_of(sides.eager, input), input);
  }
  return first_among(sides, sides.inputs(), sides.handles(),
                     [&](std::size_t output, Tensor, Tensor) -> Difference {
                       const auto viewed = inputs.find(family_of(sides.eager, output));
                       if (!sides.eager.base_of(output).present || viewed == inputs.end())
                         return std::nullopt;
                       const std::size_t input = viewed->second;
                       if (sides.target.base_of(output).present &&
                           root_of(sides.target, output) == root_of(sides.target, input))
                         return std::nullopt;
                       const std::string view = sides.name(output);
                       return fmt::format("{} is a view of {} {}", view, sides.name(input), only_in(true));
                     });
}

/// A write to one of several differentiable views must reach the history of the others.
Difference common_bases(const Sides& sides) {
  const auto counts = [](Tensor output) {
    return output.requires_grad && output.is_leaf == false && !output.is_multi_output_view &&
           !output.is_on_input_storage();
  };
  std::map<Family, std::size_t> firsts;
  return first_among(
      sides, sides.inputs(), sides.handles(), [&](std::size_t b, Tensor output, Tensor) -> Difference {
        if (!counts(output)) return std::nullopt;
        const std::size_t a = firsts.try_emplace(family_of(sides.eager, b), b).first->second;
        const bool is_alone = output.object == sides.eager.tensors[a].object;
        if (is_alone || root_of(sides.target, a) == root_of(sides.target, b)) return std::nullopt;
        return fmt::format("{} and {} have a common base {}", sides.name(a), sides.name(b), only_in(true));
      });
}

Difference bases(const Sides& sides) {
  for (std::size_t place = 0; place < sides.handles(); ++place) {
    const bool want = sides.eager.base_of(place).present;
    if (want != sides.target.base_of(place).present)
      return fmt::format("{} has a _base {}", sides.name(place), only_in(want));
    const bool multi = sides.eager.tensors[place].is_multi_output_view;
    if (multi != sides.target.tensors[place].is_multi_output_view)
      return fmt::format("{} is a multi-output view {}", sides.name(place), only_in(multi));
  }
  const Range all{0, 2 * sides.handles()};
  const Range only_bases{sides.handles(), all.second};
  const Difference identity = relation(sides, all, only_bases, &TensorObservation::object, "are one object");
  return identity ? identity
                  : relation(sides, all, only_bases, &TensorObservation::storage, "share a storage");
}

Difference shared_counters(const Sides& sides) {
  const Range all{0, 2 * sides.handles()};
  return relation(sides, all, all, &TensorObservation::counter, "share a version counter");
}

}  // namespace stridefuzz::oracle::checks
