#include <algorithm>

#include "engine/passes/passes.h"

namespace stridefuzz::engine {

void reuse_buffers(Module& module) {
  auto& [old_buffers, steps] = module.schedule;
  std::vector<const Step*> last_use(old_buffers.size());
  for (Step& step : steps) for_each_buffer(step, [&](int buffer) { last_use[buffer] = &step; });

  std::vector<Buffer> buffers;
  std::vector<int> renamed(old_buffers.size(), kNone);
  const auto add = [&](int old) {
    renamed[old] = static_cast<int>(buffers.size());
    buffers.push_back(old_buffers[old]);
  };
  for (int old = 0; old < std::ssize(old_buffers); ++old) {
    if (old_buffers[old].storage != kNone) add(old);
  }

  std::vector<int> free;
  for (Step& step : steps) {
    // Freed only after the step: its threads may still be reading what others would overwrite.
    std::vector<int> ending;
    for_each_buffer(step, [&](int& buffer) {
      const int old = buffer;
      if (renamed[old] == kNone) {
        const auto match = std::ranges::find_if(
            free, [&](int id) { return identical(buffers[id].bytes, old_buffers[old].bytes); });
        if (match == free.end()) {
          add(old);
        } else {
          renamed[old] = *match;
          free.erase(match);
        }
      }
      buffer = renamed[old];
      if (last_use[old] == &step && old_buffers[old].storage == kNone) {
        ending.push_back(buffer);
        last_use[old] = nullptr;
      }
    });
    free.insert(free.end(), ending.begin(), ending.end());
  }
  old_buffers = std::move(buffers);
}

}  // namespace stridefuzz::engine
