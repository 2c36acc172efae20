#pragma once

#include <exception>
#include <unordered_map>

#include "oracle/eager/frame.h"
#include "oracle/validity/error_analysis.h"
#include "oracle/validity/features.h"

namespace stridefuzz::oracle {

/// Watches one call in eager, from the making of its arguments on. It throws IllDefined at the first
/// ill-defined statement, and learns which elements are undefined, rounded or excused.
class Validity : public Watcher {
 public:
  /// Bounding a backward is slow, and is needed only where that rounds or overflows.
  explicit Validity(bool follows_backward = false, Subnormals subnormals = Subnormals::Kept)
      : follows_backward_(follows_backward), errors_(subnormals) {}
  /// Cuts the tensors that it saw off from their histories, which can otherwise hold themselves alive.
  ~Validity() override;
  Validity(const Validity&) = delete;
  Validity& operator=(const Validity&) = delete;

  void before(const Operator& op, const Stack& arguments) override;
  void call(const Operator& op, Stack& stack) override;
  void after(const Operator& op, const Stack& arguments, const Stack& results) override;
  void replay(const std::function<void()>& fn) override;
  void run_backward(const std::function<void()>& backward);
  /// Eager's backward would read it unchecked.
  bool has_freed_what_may_be_saved() const;

  /// From here on the statements are those of `fn`.
  void enter_fn(const Tensors& arguments, bool dynamic);
  void leave_fn(const Tensors& arguments, const Tensors& outputs);

  /// Fills in what only the reference knows of the elements of a tensor, or of a whole storage.
  void qualify(Elements& elements, const at::Tensor& tensor) const;
  void qualify(Elements& elements, const c10::Storage& storage) const;
  bool layout_decides_a_size() const { return reads_a_layout_ || errors_.layout_decides_a_size(); }
  const ErrorAnalysis& errors() const { return errors_; }

  Features features;
  /// Hashes of each operator of `fn` together with the aliasing that it met.
  std::vector<std::uint64_t> situations;
  /// Why the result depends on more of a storage's layout than compilers promise to keep, if it does.
  std::string layout_dependence;

 private:
  struct StorageState {
    c10::Storage storage;  // Held, so that its address is not used again.
    std::size_t bytes = 0;
    std::vector<bool> undefined;  // By byte; empty when all are defined.
    /// The floating dtypes in which `fn` has computed into it. Their NaNs, rounded values and zeros of open
    /// sign have no certain bits, and so are undefined to any other dtype.
    std::vector<DType> computed_as;

    bool layout_is_fixed = true;        // By the program, and not by eager's choice of strides.
    std::size_t bytes_maybe_saved = 0;  // Its size before it shrank, if a backward may need it then.
    int arguments = 0;                  // How many arguments of `fn` are on it.
    bool written = false;
  };

  /// The indices that the backward of a sort scatters through.
  struct SavedOrder {
    at::Tensor indices;
    std::int64_t dim;
    std::int64_t version;
  };

  /// Those that the backward of a max pool or an embedding adds through. It does not check them.
  struct SavedWinners {
    at::Tensor indices;
    std::int64_t plane;  // Its number of elements.
    std::int64_t version;
  };

  void expect_history(const at::Tensor& tensor);
  StorageState& state_of(const c10::Storage& storage);
  bool has_undefined(const at::Tensor& tensor);
  /// Null when every element of that dtype is defined.
  std::function<bool(std::size_t address)> undefined_test(const StorageState& state, DType dtype) const;
  void add_bounds_and_undefined(Elements& elements, const c10::Storage& storage,
                                const std::function<Ints()>& addresses) const;
  void look_before(const Operator& op, const Stack& arguments);
  void look_after(const Operator& op, const Stack& arguments, const Stack& results);
  void note_computed(const Operator& op, const Operands& operands, const Operand& result);
  void define(const at::Tensor& tensor);
  void undefine_around(const at::Tensor& destination);
  void note_situation(const Operator& op, const at::Tensor& subject);
  void note_resized(const c10::Storage& storage);
  void note_write(const at::Tensor& destination);
  void check_rebinding(const at::Tensor& self);
  /// Whether its result exposes a layout that compilers need not keep.
  bool check_exposure(const Operator& op, const Stack& arguments, const Stack& results);
  bool has_fixed_layout(const Operator& op, const Stack& arguments, const at::Tensor& result);

  std::unordered_map<const void*, StorageState> storages_;
  std::vector<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> may_have_history_;
  std::vector<SavedOrder> saved_orders_;
  std::vector<SavedWinners> saved_winners_;
  bool has_met_gradients_ = false;
  bool in_fn_ = false;
  bool is_past_the_arguments_ = false;
  bool reads_a_layout_ = false;
  bool follows_backward_;
  ErrorAnalysis errors_;

  // Taken before the operator runs, since it may overwrite or move its operands.
  ErrorAnalysis::Reading reading_;
  std::exception_ptr failure_;  // Of looking at the arguments. It counts only if eager accepts them.
  bool reads_undefined_ = false;
  Ints self_addresses_;
  std::int64_t self_version_ = 0;
  at::Tensor random_state_;
};

}  // namespace stridefuzz::oracle
