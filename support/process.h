#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <array>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/captured_output.h"

namespace stridefuzz {

/// Seconds on a clock that all processes share and that never jumps.
double now_seconds();

/// CPU time of this process and of every descendant that has been waited for.
double cpu_seconds();

/// Counts SIGINT and SIGTERM while one lives, so that work can end in good order.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;

  /// How many have arrived since the outermost Interrupts was made.
  static int count();

 private:
  std::array<void (*)(int), 2> previous_{};
};

/// Has this process killed when its parent ends.
void die_with_parent();

/// While it lives, this process inherits whatever its descendants leave running, such as a daemon that a
/// backend has started. At its end it kills all of that.
class Subreaper {
 public:
  Subreaper();
  ~Subreaper();
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;

 private:
  std::vector<pid_t> spared_;  // A shell has started these before it became this program.
};

/// A copy of `descriptor` that stays open in every forked `Child`, until `stop_sharing` closes it.
int share_with_children(int descriptor);
void stop_sharing(int descriptor);

/// "was killed by SIGSEGV" or "exited with status 1", for an exit status or minus a signal.
std::string ending_of(int status);

/// One end of a socket that carries one-line messages. It does not own the descriptor.
class Channel {
 public:
  explicit Channel(int descriptor = -1) : descriptor_(descriptor) {}

  /// False when the other side has gone.
  bool send(std::string_view line) const;
  /// Likewise, with open files for the other side.
  bool send(std::string_view line, std::span<const int> descriptors) const;
  /// Empty when the other side has gone, or when `timeout` seconds pass.
  std::optional<std::string> receive(double timeout = 1e9);

  bool closed() const { return closed_; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  bool closed_ = false;
  std::string pending_;
};

/// The two ends of a new socket.
std::array<int, 2> make_socket_pair();

/// A child process that dies with this object, and with this process.
class Child {
 public:
  /// The descriptor on which a program started by `Child::program` finds its channel.
  static constexpr int kChannelDescriptor = 3;

  /// Forks and runs `body`, whose result is the exit status. What it prints is captured.
  explicit Child(const std::function<int(Channel&)>& body);
  /// Starts a program, with `environment` ("NAME=value") added to ours, in `folder` if that is set.
  static std::unique_ptr<Child> program(const std::vector<std::string>& command,
                                        const std::vector<std::string>& environment = {},
                                        const std::string& folder = "");
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  Channel& channel() { return channel_; }
  pid_t pid() const { return pid_; }
  bool running();
  /// Waits at most `timeout` seconds, then kills it. Returns the exit status, or minus the signal.
  int finish(double timeout);
  /// Only after `finish`.
  std::string ending() const { return ending_of(status_.value_or(0)); }
  /// The end of what it has written to stdout and stderr, and the start of a sanitizer's report.
  std::string output() const { return output_->tail(); }
  /// What it has written since the last call.
  std::string take_new_output() { return output_->take_new(); }
  void discard_output() { output_->discard(); }

 private:
  pid_t pid_ = -1;
  std::unique_ptr<CapturedOutput> output_;
  Channel channel_;
  std::optional<int> status_;
};

/// A zeroed T that forked children share with their parent, and that survives their crash.
template <typename T>
std::shared_ptr<T> make_shared_with_children() {
  static_assert(std::is_trivially_destructible_v<T>);
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) T, [](T* shared) { munmap(shared, sizeof(T)); }};
}

/// Ends a forked child without running the parent's exit handlers, after a leak check if built in.
[[noreturn]] void exit_child(int status);

}  // namespace stridefuzz
