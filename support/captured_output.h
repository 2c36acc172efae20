#pragma once

#include <string>

namespace stridefuzz {

/// The end of what a child process prints. It comes through a pipe, so it takes little memory however much
/// there is. A child that has filled the pipe waits until this process calls `wait_for`.
class CapturedOutput {
 public:
  /// Takes over the reading end of the pipe.
  explicit CapturedOutput(int pipe);
  ~CapturedOutput();
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;

  /// The last lines, and the start of a sanitizer's report.
  std::string tail();
  /// What has come since the last call.
  std::string take_new();
  void discard();

  /// Like poll(2) on one descriptor, which may be -1. It returns early, with false, if a child has printed.
  static bool wait_for(int descriptor, short events, double seconds);
  /// For a forked process, whose parent goes on reading the pipes.
  static void forget_all();

 private:
  void read_pipe();

  int pipe_;
  bool has_writers_ = true;
  std::string text_;
  std::size_t untaken_ = 0;
};

}  // namespace stridefuzz
