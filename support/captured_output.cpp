#include "support/captured_output.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace stridefuzz {
namespace {

constexpr std::size_t kBytesKept = 1 << 20;

std::vector<CapturedOutput*>& open_outputs() {
  static auto& outputs = *new std::vector<CapturedOutput*>;  // A static Child may outlive a static vector.
  return outputs;
}

}  // namespace

CapturedOutput::CapturedOutput(int pipe) : pipe_(pipe) {
  fcntl(pipe_, F_SETFL, O_NONBLOCK);
  open_outputs().push_back(this);
}

CapturedOutput::~CapturedOutput() {
  std::erase(open_outputs(), this);
  close(pipe_);
}

void CapturedOutput::forget_all() { open_outputs().clear(); }

void CapturedOutput::read_pipe() {
  std::array<char, 1 << 14> chunk{};
  for (std::size_t total = 0; total < kBytesKept;) {
    const ssize_t count = read(pipe_, chunk.data(), chunk.size());
    has_writers_ = count != 0;
    if (count <= 0) break;
    text_.append(chunk.data(), count);
    untaken_ += count;
    total += count;
  }
  if (text_.size() > 2 * kBytesKept) text_.erase(0, text_.size() - kBytesKept);
}

bool CapturedOutput::wait_for(int descriptor, short events, double seconds) {
  std::vector<pollfd> watched;
  for (const CapturedOutput* output : open_outputs())
    watched.push_back({output->has_writers_ ? output->pipe_ : -1, POLLIN, 0});
  watched.push_back({descriptor, events, 0});
  const auto whole = static_cast<time_t>(seconds);
  const timespec timeout{whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
  if (ppoll(watched.data(), watched.size(), &timeout, nullptr) <= 0) return false;
  for (std::size_t i = 0; i < open_outputs().size(); ++i) {
    if (watched[i].revents != 0) open_outputs()[i]->read_pipe();
  }
  return watched.back().revents != 0;
}

std::string CapturedOutput::tail() {
  constexpr std::size_t kShown = 8000;
  read_pipe();
  if (text_.size() <= kShown) return text_;
  // A sanitizer's report is longer than that, and its first frames say the most.
  const std::size_t report = text_.rfind("==ERROR: ");
  if (report >= text_.size() - kShown) return text_.substr(text_.size() - kShown);
  return text_.substr(report, kShown / 2) + "\n...\n" + text_.substr(text_.size() - kShown / 2);
}

std::string CapturedOutput::take_new() {
  read_pipe();
  return text_.substr(text_.size() - std::min(std::exchange(untaken_, 0), text_.size()));
}

void CapturedOutput::discard() {
  read_pipe();
  text_.clear();
  untaken_ = 0;
}

}  // namespace stridefuzz
