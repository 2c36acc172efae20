#pragma once

namespace stridefuzz::oracle {

/// Switches autocast to bfloat16 on while it lasts. It has a file of its own, since its header is slow to
/// compile.
class Autocast {
 public:
  explicit Autocast(bool is_on);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  bool is_on_;
};

}  // namespace stridefuzz::oracle
