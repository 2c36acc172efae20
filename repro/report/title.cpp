#include "repro/report/title.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "corpus/format/edit.h"
#include "oracle/targets/registry.h"
#include "repro/translate/script.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

struct Qualifier {
  std::string_view trait;
  std::string_view words;  // After "with". A trait without them shows in the operators.
  bool is_exotic = false;
};

constexpr auto kQualifiers = std::to_array<Qualifier>({
    {"custom-op", "a custom operator"},
    {"triton-kernel", "a user's Triton kernel"},
    {"autograd-function", "an autograd.Function"},
    {"nested-compile-region", "a nested compile region"},
    {"checkpoint", "checkpointing"},
    {"module", "a submodule"},
    {"subclass", "a tensor subclass"},
    {"graph-break", "a graph break"},
    {"inputs come together", "inputs that alias in a later call"},
    {"inputs come apart", "inputs that alias in an earlier call"},
    {"a NaN", "a NaN"},
    {"an infinity", "an infinity"},
    {"a negative zero", "a negative zero", true},
    {"an extreme number", "an extreme number", true},
    {"aliased-inputs", "aliased inputs"},
    {"self-overlapping-input", "an expanded input", true},
    {"strided-input", "a non-contiguous input"},
    {"offset-input", "an input at an offset"},
    {"zero-size", "an empty tensor", true},
    {"size-one-input", "an input of one element"},
    {"warm-cache", "a warm cache"},
    {"inductor-options", "an option of Inductor", true},
    {"dynamic", "dynamic shapes"},
    {"number-argument", "a Python number"},
    {"global", "state outside the function"},
    {"under-inference-mode", "inference_mode"},
    {"under-autocast", "autocast"},
    {"under-no-grad", "no_grad around it"},
    {"no-grad", "a no_grad block"},
    {"preserved-version", "a preserved version counter", true},
    {"complex", "complex numbers", true},
    {"half-precision", "half precision"},
    {"steps-after-call", "steps after the call"},
    {"gradients", "requires_grad"},
    {"repeated-calls", "a second call"},
    {"overlapping-write", "", true},
    {"a relayout", "", true},
    {"set_", "", true},
    {"as_strided", "", true},
    {"_unsafe_view", "", true},
    {"unsafe_split", "", true},
});

/// "a", "a and b", "a, b and c".
std::string in_words(std::vector<std::string_view> items, std::size_t most) {
  if (items.size() > most) {
    items.resize(most);
    items.emplace_back("more");
  }
  if (items.size() < 2) return std::string(items.empty() ? "" : items[0]);
  return fmt::format("{} and {}", fmt::join(std::span(items).first(items.size() - 1), ", "), items.back());
}

std::string operators_of(const Case& program) {
  std::vector<std::string_view> names;
  for (const Block* block : functions_of(program)) {
    for (const Statement& statement : block->statements) {
      const bool says_little = statement.op == "invoke" || statement.op.starts_with("sym_");
      if (!says_little && std::ranges::count(names, statement.name()) == 0) names.push_back(statement.name());
    }
  }
  return names.empty() ? "a function without operators" : in_words(names, 4);
}

/// The first sentence, without the exception's type or the folders of whoever built the compiler.
std::string explanation_in(std::string_view log) {
  constexpr std::size_t kLongest = 90;
  std::string text(first_line(log).substr(0, 1000));
  text = std::regex_replace(text, std::regex(R"(^\w+( in \S+)?:\s*)"), "");
  text = std::regex_replace(text, std::regex(R"((^|[\s"'(=])(/[^/\s"']+)+/)"), "$1");
  text = std::regex_replace(text, std::regex(R"((\.\s|\.$|, please report).*)"), "");
  if (text.size() > kLongest) text = text.substr(0, text.rfind(' ', kLongest)).substr(0, kLongest) + " ...";
  return text.empty() ? "" : ": " + text;
}

std::string symptom_of(const oracle::Mismatch& mismatch) {
  if (mismatch.check == "kernels") return mismatch.fingerprint;
  switch (mismatch.kind) {
    case Kind::Values: return "wrong values";
    case Kind::Gradients: return "wrong gradients";
    case Kind::Shape: return "wrong sizes or dtype";
    case Kind::Aliasing: return "wrong sharing of memory";
    case Kind::ViewNess: return "wrong base or identity";
    case Kind::RequiresGrad: return "wrong requires_grad";
    case Kind::Version: return "wrong version counter";
    case Kind::Strides: return "wrong strides or offset";
    case Kind::Accepts: return "a result where eager raises";
    case Kind::Timeout: return "hang";
    case Kind::Crash: return "crash";
    case Kind::Error: break;
  }
  const std::string type = exception_type_of(mismatch);
  return type.empty() || std::isupper(static_cast<unsigned char>(type[0])) == 0 ? "error" : type;
}

std::string detail_of(const oracle::Mismatch& mismatch) {
  return mismatch.kind == Kind::Error ? explanation_in(mismatch.log) : "";
}

}  // namespace

std::string labelled(std::string_view text, const oracle::TargetOptions& target) {
  return fmt::format("[{}] {}", oracle::describe(target).label, text);
}

std::string note_on(const std::string& title, const oracle::TargetOptions& target) {
  return fmt::format("{}: {}", target.name, title.substr(labelled("", target).size()));
}

std::string title_of(const Failure& failure, Traits traits, const oracle::TargetOptions& target) {
  constexpr std::size_t kMostQualifiers = 3;
  if (traits.contains("inputs come together") || traits.contains("inputs come apart")) {
    traits.erase("aliased-inputs");
    traits.erase("repeated-calls");
  }
  std::vector<std::string_view> qualifiers;
  for (const auto& [trait, words, is_exotic] : kQualifiers) {
    if (!words.empty() && traits.contains(std::string(trait)) && qualifiers.size() < kMostQualifiers)
      qualifiers.push_back(words);
  }
  return labelled(fmt::format("{} from {}{}{}{}", symptom_of(failure.mismatch), operators_of(failure.program),
                              qualifiers.empty() ? "" : ", with ", in_words(qualifiers, kMostQualifiers),
                              detail_of(failure.mismatch)),
                  target);
}

std::string title_of(const oracle::Mismatch& mismatch, const oracle::PythonProgram& program,
                     const oracle::TargetOptions& target) {
  Traits traits = oracle::traits_of_python(program.source);
  traits.erase("in Python");
  std::vector<std::string_view> names(traits.rbegin(), traits.rend());
  std::ranges::stable_partition(names,
                                [](std::string_view name) { return !name.starts_with(oracle::kOwnName); });
  const std::string place = program.is_generated()
                                ? (names.empty() ? "Python" : "Python with " + in_words(names, 6))
                                : Path(program.file).filename().string();
  return labelled(fmt::format("{} in {}{}", symptom_of(mismatch), place, detail_of(mismatch)), target);
}

std::string title_of(const oracle::Mismatch& mismatch, const oracle::Divergence& divergence,
                     const std::string& place) {
  return fmt::format("{} from {}{}", symptom_of(mismatch), place,
                     divergence.module.empty() ? "" : ", in the module " + divergence.module);
}

std::optional<Kind> kind_in_note(std::string_view note) {
  for (const Kind kind : {Kind::Values, Kind::Gradients, Kind::Shape, Kind::Aliasing, Kind::ViewNess,
                          Kind::RequiresGrad, Kind::Version, Kind::Strides}) {
    if (contains(note, fmt::format(": {} from ", symptom_of({.kind = kind})))) return kind;
  }
  return std::nullopt;
}

Harm harm_of(Kind kind, const Traits& traits) {
  const bool is_exotic = kind == Kind::Accepts || std::ranges::any_of(kQualifiers, [&](const Qualifier& one) {
                           return one.is_exotic && traits.contains(std::string(one.trait));
                         });
  if (oracle::is_silent(kind) && kind != Kind::Accepts)
    return is_exotic ? Harm::SilentAndExotic : Harm::SilentAndOrdinary;
  return is_exotic ? Harm::LoudAndExotic : Harm::LoudAndOrdinary;
}

}  // namespace stridefuzz::repro
