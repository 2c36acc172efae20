#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <set>

#include "support/errors.h"
#include "support/leak_check.h"
#include "support/usage.h"

namespace stridefuzz {
namespace {

volatile std::sig_atomic_t interrupts_received = 0;
std::set<int> shared_descriptors;
bool is_a_subreaper = false;

/// Those that a Child will wait for.
std::set<pid_t>& own_children() {
  static auto& children = *new std::set<pid_t>;  // A static Child may outlive a static set.
  return children;
}

/// A night would otherwise collect thousands of zombies.
void reap_orphans_now_and_then() {
  static double next_time = 0;
  if (!is_a_subreaper || now_seconds() < next_time) return;
  next_time = now_seconds() + 1;
  for (const pid_t child : children_of(getpid())) {
    if (!own_children().contains(child)) waitpid(child, nullptr, WNOHANG);
  }
}

void count_interrupt(int /*signal*/) { interrupts_received = interrupts_received + 1; }

int checked(int result, std::string_view action) {
  if (result < 0) throw EnvironmentError("cannot {}: {}", action, std::strerror(errno));
  return result;
}

/// Leaves the child with its channel, its output, what is shared, and nothing else of the parent's.
void become_child(pid_t parent, int socket, int output) {
  is_a_subreaper = false;
  CapturedOutput::forget_all();
  die_with_parent();
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C is for the parent, and killing the group reaches compilers too.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(socket, Child::kChannelDescriptor);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  int next = Child::kChannelDescriptor + 1;
  for (const int shared : shared_descriptors) {
    while (next < shared) close(next++);
    next = shared + 1;
  }
  closefrom(next);
}

}  // namespace

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double cpu_seconds() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
      total += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
    }
  }
  return total;
}

Interrupts::Interrupts()
    : previous_{std::signal(SIGINT, count_interrupt), std::signal(SIGTERM, count_interrupt)} {}

Interrupts::~Interrupts() {
  std::signal(SIGINT, previous_[0]);
  std::signal(SIGTERM, previous_[1]);
  if (previous_[0] != count_interrupt) interrupts_received = 0;
}

int Interrupts::count() { return interrupts_received; }

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

Subreaper::Subreaper() : spared_(children_of(getpid())) {
  is_a_subreaper = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

Subreaper::~Subreaper() {
  // Each that dies hands its own children to this process.
  for (bool has_killed = true; std::exchange(has_killed, false);) {
    for (const pid_t child : children_of(getpid())) {
      if (std::ranges::count(spared_, child) > 0 || kill(child, SIGKILL) != 0) continue;
      waitpid(child, nullptr, 0);
      has_killed = true;
    }
  }
}

int share_with_children(int descriptor) {
  const int copy =
      checked(fcntl(descriptor, F_DUPFD_CLOEXEC, Child::kChannelDescriptor + 1), "copy a descriptor");
  shared_descriptors.insert(copy);
  return copy;
}

void stop_sharing(int descriptor) {
  shared_descriptors.erase(descriptor);
  close(descriptor);
}

std::string ending_of(int status) {
  if (status >= 0) return fmt::format("exited with status {}", status);
  const char* name = sigabbrev_np(-status);
  return fmt::format("was killed by SIG{}", name != nullptr ? name : std::to_string(-status));
}

std::array<int, 2> make_socket_pair() {
  std::array<int, 2> sockets{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), "create a socket");
  return sockets;
}

bool Channel::send(std::string_view line, std::span<const int> descriptors) const {
  std::string text = std::string(line) + '\n';
  iovec data{text.data(), text.size()};
  std::vector<char> control(CMSG_SPACE(descriptors.size_bytes()));
  const msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {
      .cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  return sendmsg(descriptor_, &message, MSG_NOSIGNAL) == std::ssize(text);
}

bool Channel::send(std::string_view line) const {
  const std::string message = std::string(line) + '\n';
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (sent < 0) CapturedOutput::wait_for(descriptor_, POLLOUT, 1);
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::string> Channel::receive(double timeout) {
  const double deadline = now_seconds() + timeout;
  std::size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    if (closed_) return std::nullopt;
    if (!CapturedOutput::wait_for(descriptor_, POLLIN, std::clamp(deadline - now_seconds(), 0.0, 60.0))) {
      reap_orphans_now_and_then();
      if (now_seconds() >= deadline) return std::nullopt;
      continue;
    }
    std::array<char, 1 << 14> chunk{};
    const ssize_t count = read(descriptor_, chunk.data(), chunk.size());
    closed_ = count == 0 || (count < 0 && errno != EINTR);
    const std::size_t searched = pending_.size();
    pending_.append(chunk.data(), std::max<ssize_t>(count, 0));
    end = pending_.find('\n', searched);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

Child::Child(const std::function<int(Channel&)>& body) {
  std::array<int, 2> pipe{};
  checked(pipe2(pipe.data(), O_CLOEXEC), "create a pipe");
  output_ = std::make_unique<CapturedOutput>(pipe[0]);
  const std::array<int, 2> sockets = make_socket_pair();
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = checked(fork(), "start a process");
  if (pid_ == 0) {
    become_child(parent, sockets[1], pipe[1]);
    try {
      Channel channel(kChannelDescriptor);
      exit_child(body(channel));
    } catch (const std::exception& error) {
      std::fputs(error.what(), stderr);
      _exit(3);
    }
  }
  own_children().insert(pid_);
  close(pipe[1]);
  close(sockets[1]);
  channel_ = Channel(sockets[0]);
}

std::unique_ptr<Child> Child::program(const std::vector<std::string>& command,
                                      const std::vector<std::string>& environment,
                                      const std::string& folder) {
  return std::make_unique<Child>([&](Channel&) -> int {
    if (!folder.empty()) checked(chdir(folder.c_str()), "enter " + folder);
    for (const std::string& setting : environment) putenv(const_cast<char*>(setting.c_str()));
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);
    execvp(words[0], words.data());
    throw EnvironmentError("cannot run {}: {}", command[0], std::strerror(errno));
  });
}

Child::~Child() {
  // A child that sees its channel close leaves in good order, and its CPU time is counted.
  close(channel_.descriptor());
  finish(2);
}

bool Child::running() {
  siginfo_t info{};
  return !status_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

int Child::finish(double timeout) {
  if (status_) return *status_;
  const double deadline = now_seconds() + timeout;
  for (int pause = 100; running() && now_seconds() < deadline; pause = std::min(pause * 2, 5000))
    CapturedOutput::wait_for(-1, 0, pause * 1e-6);
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  own_children().erase(pid_);
  status_ = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  return *status_;
}

void exit_child(int status) {
  check_for_leaks();
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace stridefuzz
