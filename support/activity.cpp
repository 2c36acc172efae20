#include "support/activity.h"

#include <unistd.h>

#include <algorithm>

#include "support/errors.h"
#include "support/text.h"
#include "support/usage.h"

namespace stridefuzz {
namespace {

Activity* shared = nullptr;
std::set<std::uint64_t> fatal;

template <std::size_t Size>
void store(std::array<char, Size>& field, std::string_view text) {
  *std::ranges::copy(text.size() < Size ? text : "", field.begin()).out = '\0';
}

}  // namespace

void report_activity_to(Activity& activity, std::set<std::uint64_t> fatal_subjects) {
  shared = &activity;
  fatal = std::move(fatal_subjects);
}

StepScope::StepScope(Step step) {
  if (shared == nullptr) return;
  outer_ = shared->step;
  ++shared->serial;
  if (outer_ == Step::Harness || outer_ == Step::Target) shared->step = step;
}

StepScope::~StepScope() {
  if (shared == nullptr) return;
  ++shared->serial;
  shared->step = outer_;
  if (outer_ != Step::Harness) return;
  shared->subject_hash = 0;
  store(shared->subject, "");
}

EagerScope::EagerScope(bool is_eager) {
  if (shared == nullptr) return;
  outer_ = shared->is_in_eager.load(std::memory_order_relaxed);
  shared->is_in_eager.store(is_eager, std::memory_order_relaxed);
}

EagerScope::~EagerScope() {
  if (shared != nullptr) shared->is_in_eager.store(outer_, std::memory_order_relaxed);
}

bool take_subject(std::string_view text) {
  if (shared == nullptr) return true;
  const std::uint64_t hash = TextHash()(text);
  if (fatal.contains(hash)) return false;
  ++shared->serial;
  shared->subject_hash = hash;
  store(shared->subject, text);
  return true;
}

void adopt_helper(pid_t pid) {
  if (shared == nullptr) return;
  for (Activity::Helper& helper : shared->helpers) {
    if (helper.pid != 0) continue;
    helper.megabytes_at_first = private_megabytes(pid);
    helper.pid = pid;
    return;
  }
  throw Error("a process has more than {} helpers", shared->helpers.size());
}

void die_with_helper(std::string_view ending) {
  if (shared == nullptr) throw EnvironmentError("a helper process {}", ending);
  store(shared->helper_ending, ending);
  _exit(1);
}

}  // namespace stridefuzz
