#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace stridefuzz::oracle {

/// A copy of some memory, which never changes. The oracle looks at one tensor many times and on two sides,
/// and mostly sees the same, so large copies that are equal are kept once.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::string bytes)
      : bytes_(std::make_shared<const std::string>(std::move(bytes))) {}  // NOLINT(*-explicit-*)
  static Bytes copy_of(std::string_view memory);

  std::string_view view() const { return bytes_ ? std::string_view(*bytes_) : ""; }
  const char* data() const { return view().data(); }  // NOLINT(bugprone-suspicious-stringview-data-usage)
  std::size_t size() const { return view().size(); }
  bool empty() const { return view().empty(); }
  bool operator==(const Bytes& other) const { return bytes_ == other.bytes_ || view() == other.view(); }

 private:
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace stridefuzz::oracle
