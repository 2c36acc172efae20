#include "repro/triage/causes.h"

#include <fstream>

#include "support/errors.h"

namespace stridefuzz::repro {

const Cause* explanation_among(std::span<const Cause> causes, const Signature& failure) {
  const auto rank = [&](const Cause& cause) {
    const auto distance = distance_to(cause.signature, failure);
    return std::tuple(!distance, distance, std::string_view(cause.id));
  };
  const auto best = std::ranges::min_element(causes, {}, rank);
  return best != causes.end() && distance_to(best->signature, failure) ? &*best : nullptr;
}

const std::vector<Cause>& Causes::all() {
  std::ifstream file(file_);
  file.seekg(read_);
  // A line without its end is still being written.
  for (std::string line; std::getline(file, line) && !file.eof(); read_ = file.tellg())
    causes_.push_back(Json::parse(line));
  return causes_;
}

std::vector<std::string> Causes::places() {
  std::vector<std::string> places;
  for (const Cause& cause : all()) places.push_back(cause.signature.place);
  return places;
}

std::optional<Cause> Causes::likely_cause_of(const Signature& failure) {
  std::optional<Cause> best;
  for (const Cause& cause : all()) {
    if (resembles(cause.signature, failure) &&
        (!best || cause.signature.traits.size() > best->signature.traits.size()))
      best = cause;
  }
  return best;
}

void Causes::add(const Cause& cause) {
  std::ofstream file(file_, std::ios::app);
  if (!(file << dump(cause) + "\n" << std::flush)) throw EnvironmentError("cannot write {}", file_.string());
}

std::optional<Cause> Causes::claim(const Cause& cause) {
  const FileLock lock(file_);
  if (const Cause* earlier = explanation_among(all(), cause.signature)) return *earlier;
  add(cause);
  return std::nullopt;
}

}  // namespace stridefuzz::repro
