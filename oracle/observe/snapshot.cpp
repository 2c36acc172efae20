#include <torch/csrc/autograd/variable.h>

#include <algorithm>

#include "oracle/eager/devices.h"
#include "oracle/eager/tensors.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {
namespace {

namespace autograd = torch::autograd;

Elements elements_if_any(const at::Tensor& tensor) {
  return is_within_its_storage(tensor) ? elements_of(tensor) : Elements{dtype_of(tensor.scalar_type())};
}

/// Marks each counter with the first place that has it, reads the marks, and puts the counters back.
void probe_counters(const Tensors& places, std::vector<TensorObservation>& observed) {
  constexpr std::int64_t kFirstMark = 1 << 30;
  for (std::size_t place = places.size(); place-- > 0;) {
    if (observed[place].present)
      c10::VariableVersion(autograd::impl::version_counter(places[place]))
          .set_version(kFirstMark + std::int64_t(place));
  }
  for (std::size_t place = 0; place < places.size(); ++place) {
    if (observed[place].present)
      observed[place].counter = static_cast<int>(places[place]._version() - kFirstMark);
  }
  for (std::size_t place = 0; place < places.size(); ++place) {
    if (observed[place].present)
      c10::VariableVersion(autograd::impl::version_counter(places[place]))
          .set_version(observed[place].version);
  }
}

/// For each of the first `handles` places, the others whose range of addresses meets its own. It does not go
/// by storage objects, two of which can wrongly hold the same memory. Empty if there are too many.
std::optional<std::vector<Ints>> neighbours_in_memory(const Tensors& places, std::size_t handles,
                                                      const std::vector<TensorObservation>& observed) {
  constexpr std::size_t kMostPairs = 100'000;
  struct Span {
    std::uintptr_t first;
    std::uintptr_t end;
    std::int64_t place;
  };
  std::vector<Span> spans;
  for (std::size_t place = 0; place < handles; ++place) {
    if (observed[place].values.bytes.empty()) continue;
    const at::Tensor& tensor = places[place];
    std::int64_t reach = 1;
    for (std::int64_t dim = 0; dim < tensor.dim(); ++dim)
      reach += (tensor.size(dim) - 1) * tensor.stride(dim);
    const auto first = reinterpret_cast<std::uintptr_t>(tensor.storage().data()) +
                       tensor.storage_offset() * tensor.itemsize();
    spans.push_back({first, first + reach * tensor.itemsize(), static_cast<std::int64_t>(place)});
  }
  std::ranges::sort(spans, {}, &Span::first);
  std::vector<Ints> neighbours(handles);
  std::size_t pairs = 0;
  for (auto span = spans.begin(); span != spans.end(); ++span) {
    for (auto later = span + 1; later != spans.end() && later->first < span->end; ++later) {
      pairs += 2;
      if (pairs > kMostPairs) return std::nullopt;
      neighbours[span->place].push_back(later->place);
      neighbours[later->place].push_back(span->place);
    }
  }
  for (Ints& others : neighbours) std::ranges::sort(others);
  return neighbours;
}

void invert_elements(const at::Tensor& tensor) {
  if (!tensor.is_cpu()) {
    const at::Tensor copy = copies_on(c10::kCPU, {tensor})[0];
    invert_elements(copy);
    return overwrite(tensor.storage(), copy.storage());
  }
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
void probe_writes(const Tensors& places, const std::vector<Ints>& neighbours,
                  std::vector<TensorObservation>& observed) {
  for (std::size_t writer = 0; writer < neighbours.size(); ++writer) {
    const Ints& readers = neighbours[writer];
    if (readers.empty()) continue;
    invert_elements(places[writer]);
    for (const std::size_t reader : readers) {
      const Elements& before = observed[reader].values;
      const Elements now = elements_of(places[reader]);
      Reach reach{static_cast<int>(reader)};
      const std::size_t width = element_size(now.dtype);
      const std::size_t count = now.size();
      for (std::size_t i = 0; i < count; ++i) {
        if (now.bytes.view().substr(i * width, width) != before.bytes.view().substr(i * width, width))
          reach.elements.push_back(static_cast<std::int64_t>(i));
      }
      if (!reach.elements.empty()) observed[writer].reaches.push_back(std::move(reach));
    }
    invert_elements(places[writer]);
  }
}

}  // namespace

Snapshot::Snapshot(const Tensors& arguments, const Validity* validity) : validity_(validity) {
  entries_.reserve(arguments.size());
  for (const at::Tensor& input : arguments) {
    storage_numbers_.try_emplace(storage_id(input), -1 - static_cast<int>(entries_.size()));
    entries_.push_back({input.storage(), input._version(), input.sizes().vec(), input.strides().vec(),
                        input.storage_offset(), elements_if_any(input)});
  }
}

int Snapshot::storage_number(const c10::Storage& storage, int otherwise) const {
  const auto found = storage_numbers_.find(storage.unsafeGetStorageImpl());
  return found == storage_numbers_.end() ? otherwise : found->second;
}

TensorObservation Snapshot::measure(const at::Tensor& tensor) const {
  TensorObservation observed{
      .present = true,
      .sizes = tensor.sizes().vec(),
      .strides = tensor.strides().vec(),
      .offset = tensor.storage_offset(),
      .storage_bytes = static_cast<std::int64_t>(tensor.storage().nbytes()),
      .values = elements_if_any(tensor),
      .version = tensor._version(),
      .requires_grad = tensor.requires_grad(),
      .is_multi_output_view =
          tensor.is_view() && autograd::impl::get_view_autograd_meta(tensor)->get_creation_meta() ==
                                  autograd::CreationMeta::MULTI_OUTPUT_NODE,
  };
  if (const std::optional<bool> has_history = has_grad_fn(tensor)) observed.is_leaf = !*has_history;
  if (validity_ != nullptr) validity_->qualify(observed.values, tensor);
  return observed;
}

InputObservation Snapshot::measure_input(std::size_t index) const {
  const Entry& entry = entries_[index];
  const std::size_t width = element_size(entry.values.dtype);
  const c10::Storage readable =
      entry.storage.device().is_cpu() ? entry.storage : copy_on(c10::kCPU, entry.storage);
  const std::string_view memory(static_cast<const char*>(readable.data()), readable.nbytes() / width * width);
  InputObservation observed{entry.version, storage_number(entry.storage, 0), false, {entry.values.dtype}};
  // A last dim without gaps is compared at once.
  const std::size_t outer =
      entry.sizes.size() - (!entry.strides.empty() && entry.strides.back() == 1 ? 1 : 0);
  const std::size_t row = width * (outer < entry.sizes.size() ? entry.sizes.back() : 1);
  std::string_view before = entry.values.bytes.view();
  for_each_address(
      std::span(entry.sizes).first(outer), entry.strides, entry.offset, [&](std::size_t address) {
        if (observed.data_changed || before.empty()) return;
        observed.data_changed =
            address * width >= memory.size() || memory.substr(address * width, row) != before.substr(0, row);
        before.remove_prefix(row);
      });
  if (observed.storage_on_entry != -1 - static_cast<int>(index)) return observed;
  observed.storage.bytes = Bytes::copy_of(memory);
  if (validity_ != nullptr) validity_->qualify(observed.storage, entry.storage);
  return observed;
}

Tensors Snapshot::measure(const Tensors& arguments, const Tensors& outputs, Observation& observation) const {
  const std::size_t handles = arguments.size() + outputs.size();
  Tensors places;
  places.reserve(2 * handles);
  places.insert(places.end(), arguments.begin(), arguments.end());
  places.insert(places.end(), outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < handles; ++i)
    places.push_back(places[i].is_view() ? at::Tensor(places[i]._base()) : at::Tensor());

  observation.tensors.reserve(places.size());
  observation.inputs.reserve(entries_.size());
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
  const auto neighbours = neighbours_in_memory(places, handles, observation.tensors);
  observation.has_reaches = neighbours.has_value();
  if (neighbours) probe_writes(places, *neighbours, observation.tensors);
  return places;
}

}  // namespace stridefuzz::oracle
