#include <torch/csrc/autograd/variable.h>

#include <algorithm>

#include "oracle/eager/tensors.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {
namespace {

namespace autograd = torch::autograd;

/// Bumps each counter in turn, sees who follows, and puts it back.
void probe_counters(const Tensors& places, std::vector<TensorObservation>& observed) {
  std::vector<bool> numbered(places.size());
  for (std::size_t bumped = 0; bumped < places.size(); ++bumped) {
    if (!observed[bumped].present || numbered[bumped]) continue;
    c10::VariableVersion counter = autograd::impl::version_counter(places[bumped]);
    counter.bump();
    for (std::size_t other = bumped; other < places.size(); ++other) {
      if (!observed[other].present || places[other]._version() == observed[other].version) continue;
      observed[other].counter = static_cast<int>(bumped);
      numbered[other] = true;
    }
    counter.set_version(observed[bumped].version);
  }
}

/// Goes by addresses and not by storage objects, two of which can wrongly hold the same memory.
bool memory_may_meet(const at::Tensor& a, const at::Tensor& b) {
  const auto first = [](const at::Tensor& t) { return reinterpret_cast<std::uintptr_t>(t.storage().data()); };
  return first(a) < first(b) + b.storage().nbytes() && first(b) < first(a) + a.storage().nbytes();
}

void invert_elements(const at::Tensor& tensor) {
  Ints addresses = addresses_of(tensor);
  if (!tensor.is_non_overlapping_and_dense()) {
    std::ranges::sort(addresses);
    addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  }
  const std::size_t width = tensor.itemsize();
  auto* storage = static_cast<unsigned char*>(tensor.storage().mutable_data());
  for (const std::size_t address : addresses) {
    for (std::size_t byte = 0; byte < width; ++byte) storage[address * width + byte] ^= 0xFF;
  }
}

/// Writes through each input and output in turn, sees who changes, and puts the values back.
void probe_writes(const Tensors& places, std::size_t handles, std::vector<TensorObservation>& observed) {
  for (std::size_t writer = 0; writer < handles; ++writer) {
    std::vector<std::size_t> readers;
    for (std::size_t reader = 0; reader < handles && !observed[writer].values.bytes.empty(); ++reader) {
      if (reader != writer && !observed[reader].values.bytes.empty() &&
          memory_may_meet(places[writer], places[reader]))
        readers.push_back(reader);
    }
    if (readers.empty()) continue;
    invert_elements(places[writer]);
    for (const std::size_t reader : readers) {
      const Elements& before = observed[reader].values;
      const Elements now = elements_of(places[reader]);
      Reach reach{static_cast<int>(reader)};
      for (std::size_t i = 0; i < now.size(); ++i) {
        if (!std::equal(now.data(i), now.data(i + 1), before.data(i)))
          reach.elements.push_back(static_cast<std::int64_t>(i));
      }
      if (!reach.elements.empty()) observed[writer].reaches.push_back(std::move(reach));
    }
    invert_elements(places[writer]);
  }
}

}  // namespace

Snapshot::Snapshot(const Tensors& arguments, const Validity* validity) : validity_(validity) {
  for (const at::Tensor& input : arguments)
    entries_.push_back({input.storage(), input._version(), addresses_of(input), elements_of(input)});
}

int Snapshot::storage_number(const c10::Storage& storage, int otherwise) const {
  const auto entry =
      std::ranges::find_if(entries_, [&](const Entry& e) { return e.storage.is_alias_of(storage); });
  return entry == entries_.end() ? otherwise : static_cast<int>(entries_.begin() - entry) - 1;
}

TensorObservation Snapshot::measure(const at::Tensor& tensor) const {
  TensorObservation observed{
      .present = true,
      .sizes = tensor.sizes().vec(),
      .strides = tensor.strides().vec(),
      .offset = tensor.storage_offset(),
      .storage_bytes = static_cast<std::int64_t>(tensor.storage().nbytes()),
      .values =
          is_within_its_storage(tensor) ? elements_of(tensor) : Elements{dtype_of(tensor.scalar_type())},
      .version = tensor._version(),
      .requires_grad = tensor.requires_grad(),
      .is_multi_output_view =
          tensor.is_view() && autograd::impl::get_view_autograd_meta(tensor)->get_creation_meta() ==
                                  autograd::CreationMeta::MULTI_OUTPUT_NODE,
  };
  if (const std::optional<bool> has_history = has_grad_fn(tensor)) observed.is_leaf = !*has_history;
  if (validity_ != nullptr)
    validity_->qualify(observed.values, tensor.storage(), [&] { return addresses_of(tensor); });
  return observed;
}

InputObservation Snapshot::measure_input(std::size_t index) const {
  const Entry& entry = entries_[index];
  const std::size_t width = element_size(entry.values.dtype);
  const std::string_view memory(static_cast<const char*>(entry.storage.data()),
                                entry.storage.nbytes() / width * width);
  InputObservation observed{entry.version, storage_number(entry.storage, 0), false, {entry.values.dtype}};
  for (std::size_t i = 0; i < entry.addresses.size() && !observed.data_changed; ++i) {
    const std::size_t first = entry.addresses[i] * width;
    observed.data_changed = first >= memory.size() ||
                            memory.substr(first, width) != std::string_view(entry.values.data(i), width);
  }
  if (observed.storage_on_entry != -1 - static_cast<int>(index)) return observed;
  observed.storage.bytes = memory;
  if (validity_ != nullptr)
    validity_->qualify(observed.storage, entry.storage,
                       [&] { return addresses_of({std::ssize(observed.storage)}, {1}, 0); });
  return observed;
}

Tensors Snapshot::measure(const Tensors& arguments, const Tensors& outputs, Observation& observation) const {
  Tensors places = arguments;
  places.insert(places.end(), outputs.begin(), outputs.end());
  const std::size_t handles = places.size();
  for (std::size_t i = 0; i < handles; ++i)
    places.push_back(places[i].is_view() ? at::Tensor(places[i]._base()) : at::Tensor());

  observation.tensors.reserve(places.size());
  std::unordered_map<const void*, int> first_place;
  for (const at::Tensor& tensor : places) {
    const int place = static_cast<int>(observation.tensors.size());
    TensorObservation& observed =
        observation.tensors.emplace_back(tensor.defined() ? measure(tensor) : TensorObservation());
    if (!tensor.defined()) continue;
    observed.object = first_place.try_emplace(tensor.unsafeGetTensorImpl(), place).first->second;
    observed.storage =
        storage_number(tensor.storage(), first_place.try_emplace(storage_id(tensor), place).first->second);
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) observation.inputs.push_back(measure_input(i));
  probe_counters(places, observation.tensors);
  probe_writes(places, handles, observation.tensors);
  return places;
}

}  // namespace stridefuzz::oracle
