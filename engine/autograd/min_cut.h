#pragma once

#include <cstdint>
#include <vector>

namespace stridefuzz::engine {

class FlowNetwork {
 public:
  static constexpr std::int64_t kUnlimited = INT64_MAX / 4;

  explicit FlowNetwork(int vertices) : arcs_from_(vertices) {}

  void connect(int from, int to, std::int64_t capacity);

  /// Which vertices are on the sink's side of the minimum cut that lies nearest the sink.
  std::vector<bool> sink_side(int source, int sink);

 private:
  struct Arc {
    int to;
    std::int64_t residual;
  };

  /// For each vertex that can still send flow to `sink`, the arc on which it would; else -1.
  std::vector<int> paths_to(int sink) const;

  std::vector<Arc> arcs_;  // Arc n^1 is the reverse of arc n.
  std::vector<std::vector<int>> arcs_from_;
};

}  // namespace stridefuzz::engine
