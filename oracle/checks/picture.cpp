#include "oracle/checks/picture.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <map>
#include "oracle/checks/each.h"
#include "support/json.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::int64_t kMostCells = 24;
constexpr std::size_t kMostTensors = 12;

struct Mark {
  std::int64_t bytes;
  std::string text;
  bool differs;
};

struct Row {
  std::string name;
  std::string facts;
  bool facts_differ = false;
  std::map<std::int64_t, Mark> marks;  // By first byte.
};

/// The first row is the memory itself.
struct Strip {
  std::int64_t cell_bytes;
  std::int64_t bytes;
  std::vector<Row> rows;
};

/// It begins a little before the first difference.
Json to_json(const Strip& strip) {
  const std::int64_t cells = strip.bytes / strip.cell_bytes;
  std::int64_t focus = INT64_MAX;
  for (const Row& row : strip.rows) {
    for (const auto& [byte, mark] : row.marks)
      focus = mark.differs ? std::min(focus, byte / strip.cell_bytes) : focus;
  }
  const std::int64_t first = focus == INT64_MAX || focus < kMostCells ? 0 : focus - kMostCells / 3;
  const std::int64_t shown = std::clamp<std::int64_t>(cells - first, 0, kMostCells);
  const auto in_cells = [&](std::int64_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(strip.cell_bytes);
  };
  Json rows = Json::array();
  for (const Row& row : strip.rows) {
    Json marks = Json::array();
    for (const auto& [byte, mark] : row.marks) {
      if (byte < first * strip.cell_bytes || byte >= (first + shown) * strip.cell_bytes) continue;
      marks.push_back({{"at", in_cells(byte)},
                       {"width", in_cells(mark.bytes)},
                       {"text", mark.text},
                       {"differs", mark.differs}});
    }
    rows.push_back(
        {{"name", row.name}, {"facts", row.facts}, {"differs", row.facts_differ}, {"marks", marks}});
  }
  return {{"cells", cells}, {"first", first}, {"shown", shown}, {"rows", rows}};
}

class Painter {
 public:
  /// `other` is null if there is nothing to compare with.
  Painter(const Observation& mine, const Observation* other, bool is_eager, const Block* fn,
          const Mismatch& mismatch)
      : mine_(mine), other_(other), is_eager_(is_eager), fn_(fn), mismatch_(mismatch) {}

  Json strips() const {
    Json drawn = Json::array();
    if (mismatch_.kind == Kind::Gradients) add_gradients(drawn);
    for (std::size_t i = 0; i < mine_.extras.size() && is_about_later(); ++i) {
      const bool other_has_it = other_ != nullptr && i < other_->extras.size();
      drawn.push_back(to_json(plain_strip(fmt::format("result {} of after", i), mine_.extras[i].values,
                                          other_has_it ? &other_->extras[i].values : nullptr)));
    }
    for (const auto& [storage, strip] : storages()) drawn.push_back(to_json(strip));
    return drawn;
  }

 private:
  bool is_about_later() const { return mismatch_.check == "later-values"; }

  std::string name_of(std::size_t place) const {
    const std::size_t inputs = mine_.inputs.size();
    if (place >= mine_.handles()) return "the base of " + name_of(place - mine_.handles());
    if (fn_ == nullptr)
      return place < inputs ? fmt::format("input {}", place) : fmt::format("output {}", place - inputs);
    return place < inputs ? fn_->names[place] : "returned " + fn_->name(fn_->returns[place - inputs]);
  }

  Mark mark_of(const Elements& mine, const Elements* other, std::size_t i) const {
    const bool is_paired = other != nullptr && i < other->size();
    const Elements& eager = is_eager_ || !is_paired ? mine : *other;
    const std::complex<double> value = mine[i];
    return {element_size(mine.dtype),
            i < eager.undefined.size() && eager.undefined[i] ? "?"
            : is_complex(mine.dtype) ? fmt::format("{:.2g}{:+.2g}j", value.real(), value.imag())
                                     : fmt::format("{:.4g}", value.real()),
            is_paired && !checks::agree(eager, is_eager_ ? *other : mine, i)};
  }

  Strip plain_strip(std::string name, const Elements& mine, const Elements* other) const {
    Strip strip{element_size(mine.dtype), std::ssize(mine.bytes), {{std::move(name)}}};
    for (std::size_t i = 0; i < mine.size(); ++i)
      strip.rows[0].marks[static_cast<std::int64_t>(i) * strip.cell_bytes] = mark_of(mine, other, i);
    return strip;
  }

  /// None counts as zeros, as it does in the check.
  void add_gradients(Json& drawn) const {
    for (const auto list : {&Observation::gradients_by_after, &Observation::gradients}) {
      const std::vector<Gradient>& gradients = mine_.*list;
      if (other_ == nullptr || (other_->*list).size() != gradients.size()) continue;
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        const std::optional<Elements>& mine = gradients[i].values;
        const std::optional<Elements>& other = (other_->*list)[i].values;
        if (!mine && !other) continue;
        const Elements theirs = other ? *other : Elements{mine->dtype, std::string(mine->bytes.size(), '\0')};
        const char* when = list == &Observation::gradients ? "" : ", from after";
        Strip strip = plain_strip(fmt::format("gradient of {}{}", gradients[i].leaf, when),
                                  mine.value_or(Elements()), &theirs);
        strip.rows[0].facts = mine ? "" : "None";
        strip.rows[0].facts_differ = !mine;
        drawn.push_back(to_json(strip));
      }
    }
  }

  std::string facts_of(const Observation& side, std::size_t place) const {
    const TensorObservation& tensor = side.tensors[place];
    const TensorObservation& base = side.base_of(place);
    std::vector<std::string> sharers;
    switch (mismatch_.kind) {
      case Kind::Aliasing:
        for (std::size_t other = 0; other < side.handles(); ++other) {
          if (other != place && side.tensors[other].storage == tensor.storage)
            sharers.push_back(name_of(other));
        }
        return sharers.empty() ? "alone on its storage"
                               : fmt::format("shares with {}", fmt::join(sharers, ", "));
      case Kind::ViewNess:
        if (tensor.object != static_cast<int>(place)) return "the same object as " + name_of(tensor.object);
        return base.present ? "a view of " + name_of(base.object) : "no view";
      case Kind::RequiresGrad:
        return !tensor.requires_grad            ? "requires no grad"
               : tensor.is_leaf.value_or(false) ? "a leaf that requires grad"
                                                : "has a grad_fn";
      case Kind::Version:
        return fmt::format(
            "version {:+}",
            tensor.version - (place < side.inputs.size() ? side.inputs[place].version_on_entry : 0));
      case Kind::Strides: return fmt::format("{} by {} at {}", tensor.sizes, tensor.strides, tensor.offset);
      default: return fmt::format("{}{}", tensor.values.dtype, tensor.sizes);
    }
  }

  const TensorObservation& state_of(const Observation& side, std::size_t place) const {
    return is_about_later() && place < side.at_end.size() ? side.at_end[place] : side.tensors[place];
  }

  Row row_of(std::size_t place) const {
    const TensorObservation& tensor = state_of(mine_, place);
    Row row{name_of(place), facts_of(mine_, place)};
    row.facts_differ = other_ != nullptr && row.facts != facts_of(*other_, place);
    const bool is_paired = other_ != nullptr && state_of(*other_, place).sizes == tensor.sizes;
    const Ints addresses = addresses_of(tensor.sizes, tensor.strides, tensor.offset);
    for (std::size_t i = 0; i < std::min(addresses.size(), tensor.values.size()); ++i) {
      const Mark mark = mark_of(tensor.values, is_paired ? &state_of(*other_, place).values : nullptr, i);
      row.marks.try_emplace(addresses[i] * mark.bytes, mark).first->second.differs |= mark.differs;
    }
    return row;
  }

  /// Those of the inputs come first.
  std::map<std::pair<bool, int>, Strip> storages() const {
    std::map<std::pair<bool, int>, Strip> strips;
    const auto key_of = [](int storage) { return std::pair(storage >= 0, std::abs(storage)); };
    for (std::size_t i = 0; i < mine_.inputs.size(); ++i) {
      const InputObservation& input = mine_.inputs[i];
      if (strips.contains(key_of(input.storage_on_entry))) continue;
      strips[key_of(input.storage_on_entry)] =
          plain_strip("storage of " + name_of(i), input.storage,
                      other_ != nullptr ? &other_->inputs[i].storage : nullptr);
    }
    for (std::size_t place = 0; place < std::min(mine_.handles(), kMostTensors); ++place) {
      const TensorObservation& tensor = mine_.tensors[place];
      const Strip blank{element_size(tensor.values.dtype), tensor.storage_bytes, {{"a new storage"}}};
      Strip& strip = strips.try_emplace(key_of(tensor.storage), blank).first->second;
      strip.rows.push_back(row_of(place));
      if (tensor.is_on_input_storage() && !is_about_later()) continue;
      for (const auto& [byte, mark] : strip.rows.back().marks) {
        if (mark.bytes == strip.cell_bytes) strip.rows[0].marks[byte] = mark;
      }
    }
    return strips;
  }

  const Observation& mine_;
  const Observation* other_;
  bool is_eager_;
  const Block* fn_;
  const Mismatch& mismatch_;
};

}  // namespace

Observation placed_like(const Observation& eager, Observation target) {
  for (std::size_t place = 0; place < std::min(eager.handles(), target.handles()); ++place) {
    TensorObservation& tensor = target.tensors[place];
    if (tensor.sizes != eager.tensors[place].sizes ||
        tensor.values.dtype != eager.tensors[place].values.dtype)
      continue;
    Elements values = std::move(tensor.values);
    tensor = eager.tensors[place];
    tensor.values = std::move(values);
  }
  return target;
}

std::string picture_of(const Observation& eager, const Observation* target, const Block* fn,
                       const Mismatch& mismatch) {
  if (target != nullptr && (!target->error.empty() || target->handles() != eager.handles())) target = nullptr;
  const bool is_loud = target == nullptr || mismatch.kind == Kind::Error;
  return dump({{"version", kPictureVersion},
               {"eager", Painter(eager, target, true, fn, mismatch).strips()},
               {"compiled",
                target != nullptr ? Painter(*target, &eager, false, fn, mismatch).strips() : Json::array()},
               {"instead", is_loud ? first_line(mismatch.message) : ""}});
}

}  // namespace stridefuzz::oracle
