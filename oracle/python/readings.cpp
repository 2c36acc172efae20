#include "oracle/python/readings.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

Elements elements_from(const Json& json) {
  const std::optional<DType> dtype = dtype_named(json.at("dtype").get<std::string>());
  if (!dtype) throw Refusal("tensors of dtype {} cannot be compared", json.at("dtype").get<std::string>());
  const auto& hex = json.at("hex").get_ref<const std::string&>();
  std::string bytes(hex.size() / 2, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    unsigned char byte = 0;
    std::from_chars(&hex[2 * i], &hex[2 * i + 2], byte, 16);
    bytes[i] = static_cast<char>(byte);
  }
  return {*dtype, std::move(bytes)};
}

std::vector<TensorObservation> tensors_from(const Json& list) {
  std::vector<TensorObservation> tensors;
  for (const Json& json : list) {
    TensorObservation& tensor = tensors.emplace_back();
    if (json.is_null()) continue;
    tensor = {.present = true,
              .sizes = json.at("sizes"),
              .strides = json.at("strides"),
              .offset = json.at("offset"),
              .storage_bytes = json.at("storage_bytes"),
              .values = elements_from(json.at("values")),
              .object = json.value("object", 0),
              .storage = json.value("storage", 0),
              .counter = json.value("counter", 0),
              .version = json.at("version"),
              .requires_grad = json.at("requires_grad"),
              .is_multi_output_view = json.at("is_multi_output_view")};
    if (!json.at("is_leaf").is_null()) tensor.is_leaf = json.at("is_leaf").get<bool>();
    for (const Json& reach : json.value("reaches", Json::array()))
      tensor.reaches.push_back({reach[0], reach[1]});
  }
  return tensors;
}

std::vector<Gradient> gradients_from(const Json& list) {
  std::vector<Gradient> gradients;
  for (const Json& json : list)
    gradients.push_back({json[0], json[1].is_null() ? std::nullopt : std::optional(elements_from(json[1]))});
  return gradients;
}

/// Calls `visit(elements, the same of the other run or null)` for all values in a run.
template <typename Visit>
void for_each_elements(Run& run, const Run& other, const Visit& visit) {
  const auto pairwise = [&](auto& mine, const auto& theirs, const auto& elements_of) {
    for (std::size_t i = 0; i < mine.size(); ++i) {
      if (auto* elements = elements_of(mine[i]))
        visit(*elements, i < theirs.size() ? elements_of(theirs[i]) : nullptr);
    }
  };
  const Observation none;
  for (std::size_t i = 0; i < run.size(); ++i) {
    const Observation& theirs = i < other.size() ? other[i] : none;
    pairwise(run[i].inputs, theirs.inputs, [](auto& input) { return &input.storage; });
    for (const auto list : {&Observation::tensors, &Observation::extras, &Observation::at_end})
      pairwise(run[i].*list, theirs.*list, [](auto& tensor) { return &tensor.values; });
    for (const auto list : {&Observation::gradients, &Observation::gradients_by_after}) {
      pairwise(run[i].*list, theirs.*list,
               [](auto& gradient) { return gradient.values ? &*gradient.values : nullptr; });
    }
  }
}

/// For a program that did not import, and of whose rounding nothing is known.
void allow_usual_rounding(Run& run) {
  for_each_elements(run, {}, [](Elements& elements, const Elements*) {
    Extent extent;
    extent.include(elements);
    const double bound = std::ldexp(std::max(extent.largest, 1.0), -precision_of(elements.dtype) * 2 / 3);
    if (elements.dtype >= DType::Float16)
      elements.tolerance.assign(elements.size() * parts_of(elements.dtype), bound);
  });
}

}  // namespace

Run run_from(const Json& calls) {
  Run run;
  for (const Json& json : calls) {
    const auto list = [&](const char* key) { return json.value(key, Json::array()); };
    Observation& call =
        run.emplace_back(Observation{.error = json.value("error", ""),
                                     .tensors = tensors_from(list("tensors")),
                                     .stopped = json.value("stopped", ""),
                                     .finished_after = json.contains("gradients_by_after"),
                                     .extras = tensors_from(list("extras")),
                                     .gradients_by_after = gradients_from(list("gradients_by_after")),
                                     .roots = list("roots"),
                                     .gradients = gradients_from(list("gradients")),
                                     .at_end = tensors_from(list("at_end"))});
    call.has_reaches = json.value("has_reaches", true);
    call.circumstances = {json.value("ran_compiled_code", true), json.value("innermost_message", ""),
                          json.value("raised_in_backend", false), json.value("after_wrote", false),
                          json.value("after_freed", false)};
    for (const Json& input : list("inputs")) {
      call.inputs.push_back({input.at("version_on_entry"), input.at("storage_on_entry"),
                             input.at("data_changed"), elements_from(input.at("storage"))});
    }
    if (json.contains("undisturbed"))
      call.gradients = gradients_from(json.at("undisturbed").value("gradients", Json::array()));
  }
  return run;
}

std::string flaw_of(const Json& calls) {
  for (const Json& call : calls) {
    if (call.contains("error"))
      return fmt::format("eager rejects it at {}: {}", call.value("where", ""),
                         first_line(call.value("error", "")));
    const std::string stopped = call.value("stopped", "");
    const bool by_after = call.contains("undisturbed") && !call.at("undisturbed").contains("stopped");
    if (!stopped.empty() &&
        !(by_after && (stopped_by_write(stopped) || stopped_by_earlier_backward(stopped)))) {
      return fmt::format("eager rejects what comes after the call: {}", first_line(stopped));
    }
  }
  return "";
}

Run eager_run_from(const Json& calls, const Reference* reference) {
  Run eager = run_from(calls);
  for (std::size_t i = 0; i < eager.size(); ++i) {
    // Only the reference knows whether the gradients without `after` are still the right ones.
    const bool still_right =
        reference != nullptr && i < reference->run.size() && !reference->run[i].gradients.empty();
    if (!eager[i].stopped.empty() && !still_right) eager[i].gradients.clear();
  }
  if (reference != nullptr) {
    qualify(eager, reference->run);
  } else {
    allow_usual_rounding(eager);
  }
  return eager;
}

void qualify(Run& run, const Run& reference) {
  for_each_elements(run, reference, [](Elements& elements, const Elements* known) {
    if (known == nullptr) return;
    if (known->size() == elements.size() && known->dtype == elements.dtype) {
      elements.tolerance = known->tolerance;
      elements.undefined = known->undefined;
    } else if (!known->tolerance.empty()) {
      // Another release of PyTorch has laid it out differently.
      elements.tolerance.assign(elements.size() * parts_of(elements.dtype),
                                std::ranges::max(known->tolerance));
    }
  });
}

}  // namespace stridefuzz::oracle
