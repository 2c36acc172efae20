#include "oracle/eager/bytes.h"

#include <array>

namespace stridefuzz::oracle {

Bytes Bytes::copy_of(std::string_view memory) {
  constexpr std::size_t kLarge = 4096;
  if (memory.size() < kLarge) return std::string(memory);
  thread_local std::array<std::weak_ptr<const std::string>, 8> latest;
  thread_local std::size_t copies = 0;
  Bytes copy;
  for (const auto& earlier : latest) {
    copy.bytes_ = earlier.lock();
    if (copy.view() == memory) return copy;
  }
  copy = std::string(memory);
  latest[copies++ % latest.size()] = copy.bytes_;
  return copy;
}

}  // namespace stridefuzz::oracle
