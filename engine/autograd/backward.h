#pragma once

#include <string>
#include <vector>

#include "engine/analysis/analysis.h"
#include "engine/autograd/regions.h"
#include "engine/ir/module.h"

namespace stridefuzz::engine {

/// A tensor that the backward gets from outside. Its sizes are known, but its strides and offset
/// are facts of their own: a tangent can have any, and set_ can give a saved input others.
struct LateBoundTensor {
  TensorId tensor = TensorId::None;  // None for a tangent.
  Ref ref;
  std::size_t first_fact = 0;  // Its strides, offset and storage size, and for a tangent whether it was sent.
};

/// A forward storage that nobody but the backward can see.
struct PrivateBuffer {
  int forward;
  int backward;
};

/// The backward of one region.
struct Backward {
  Region region;
  Module module;
  std::vector<LateBoundTensor> tangents;  // One for each slot of the entry node.
  std::vector<LateBoundTensor> saved;     // Those in storages that the caller can reach.
  std::vector<PrivateBuffer> buffers;
  std::vector<Ref> gradients;  // One for each of `region.next`, each in a storage of its own.

  std::vector<GradNode::Saved> version_checks;
  bool frees_something = false;  // Then it cannot run twice without retain_graph.
  std::string failure;           // Set when eager's backward raises here whatever happens.
};

/// Builds a mutating graph for each region that the caller's tensors lead to. Appends the hints of
/// the new facts to `facts`. `visible_storages` are those that the caller can write.
std::vector<Backward> differentiate(const Analysis& analysis, const std::vector<bool>& visible_storages,
                                    Shapes& shapes, Ints& facts);

}  // namespace stridefuzz::engine
