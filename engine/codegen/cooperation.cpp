// Reductions in which the threads of a block work together.

#include <bit>

#include "engine/codegen/lowering.h"

namespace stridefuzz::engine {

/// Each member of a team folds its share of the terms; then half as many fold those, and so on.
void Lowering::team_per_element() {
  const Node& fold = body_[reduce_];
  const int team = mapping_.team;
  const int teams = kReductionThreads / team;
  const SymInt results = iterations(nest_.kept);
  code_.launch.kernel.shared = {fold.dtype, kReductionThreads, kReductionThreads};
  code_.launch.elements = divided_up(results.simplified(), teams);

  const Register thread = code_.emit(Op::ThreadIndex, index_);
  const Register block = code_.emit(Op::BlockIndex, index_);
  const Register member = teams == 1 ? thread : code_.math(Math::Remainder, thread, integer(team));
  const Register result =
      teams == 1 ? block : in_group(block, teams, code_.math(Math::Divide, thread, integer(team)));
  const auto if_there_is_a_result = [&](const auto& body) {
    teams == 1 ? body() : code_.if_then(is_below(result, results), body);
  };
  const auto shared = [&](Register index) { return code_.emit(Op::SharedLoad, fold.dtype, index); };
  const auto share = [&](Register value) { code_.emit(Op::SharedStore, fold.dtype, thread, value); };

  kept_ = coordinates(result, sizes_of(nest_.kept));
  const Register total = empty_total();
  if_there_is_a_result([&] {
    accumulate(total, mapping_.parts == 1 ? member : in_group(kept_.back(), team, member),
               mapping_.parts * team);
  });
  share(total);
  code_.emit({Op::Barrier});
  code_.loop(integer(0), integer(std::countr_zero<unsigned>(team)), integer(1), [&](Register round) {
    const Register half = code_.math(Math::ShiftRight, integer(team / 2), round);
    code_.if_then(code_.math(Math::Less, member, half), [&] {
      const Register mine = shared(thread);
      share(
          code_.data_math(fold.math, fold.dtype, {mine, shared(code_.math(Math::Add, thread, half)), kNone}));
    });
    code_.emit({Op::Barrier});
  });
  code_.if_then(code_.math(Math::Equal, member, integer(0)), [&] {
    if_there_is_a_result([&] {
      values_[reduce_] = shared(thread);
      compute(reduce_ + 1, body_.size());
    });
  });
}

/// A block has a square of results, one for each thread. For kTile terms at a time it copies a square of each
/// factor to shared memory, and all its threads then read that.
void Lowering::block_per_tile() {
  constexpr int kPitch = kTile + 1;  // So that a column's elements lie in different banks.
  const Tiling& tiling = *mapping_.tiling;
  const std::array<std::size_t, 2>& axes = tiling.axes;
  const DType dtype = body_[tiling.factors[0].load].dtype;
  const SymInt terms = iterations(nest_.reduced);
  Shape tiles = sizes_of(nest_.kept);
  for (const std::size_t axis : axes) tiles[axis] = divided_up(tiles[axis].simplified(), kTile);
  code_.launch.kernel.shared = {dtype, static_cast<int>(tiling.factors.size()) * kTile * kPitch,
                                kTile * kTile};
  code_.launch.elements = product(tiles);

  const Register thread = code_.emit(Op::ThreadIndex, index_);
  const std::array place{code_.math(Math::Remainder, thread, integer(kTile)),
                         code_.math(Math::Divide, thread, integer(kTile))};
  const Position tile = coordinates(code_.emit(Op::BlockIndex, index_), tiles);
  Position mine = tile;
  for (const int side : {0, 1}) mine[axes[side]] = in_group(tile[axes[side]], kTile, place[side]);
  const auto is_inside = [&](std::size_t axis) { return is_below(kept_[axis], nest_.kept[axis].size); };
  kept_ = mine;
  const Register has_result = code_.math(Math::And, is_inside(axes[0]), is_inside(axes[1]));
  const auto cell = [&](const Tiling::Factor& factor, Register term, Register across) {
    const std::ptrdiff_t first_row = (&factor - tiling.factors.data()) * kTile;
    return in_group(first_row == 0 ? term : code_.math(Math::Add, term, integer(first_row)), kPitch, across);
  };

  const auto stage = [&](const Tiling::Factor& factor, Register first_term) {
    // Neighbouring threads load neighbouring addresses, whichever way the factor lies.
    const bool terms_are_neighbours = nest_.reduced[0].strides[factor.load].hint() == 1;
    const Register term = place[terms_are_neighbours ? 0 : 1];
    const Register across = place[terms_are_neighbours ? 1 : 0];
    const std::size_t axis = tiling.axes[factor.side];
    const Register which = code_.math(Math::Add, first_term, term);
    kept_[axis] = in_group(tile[axis], kTile, across);
    code_.if_then(code_.math(Math::And, is_inside(axis), is_below(which, terms)), [&] {
      reduced_ = coordinates(which, sizes_of(nest_.reduced));
      const Register value = compute(factor.load);
      code_.emit(Op::SharedStore, dtype, cell(factor, term, across), value);
    });
    kept_ = mine;
  };
  const auto compute_term = [&](Register first_term, Register term) {
    reduced_ = coordinates(code_.math(Math::Add, first_term, term), sizes_of(nest_.reduced));
    for (NodeId id = 0; id < reduce_; ++id) {
      const auto factor = std::ranges::find(tiling.factors, id, &Tiling::Factor::load);
      values_[id] = factor == tiling.factors.end()
                        ? compute(id)
                        : code_.emit(Op::SharedLoad, dtype, cell(*factor, term, place[factor->side]));
    }
  };

  const Register total = values_[reduce_] = empty_total();
  code_.loop(integer(0), integer(terms), integer(kTile), [&](Register first_term) {
    for (const Tiling::Factor& factor : tiling.factors) stage(factor, first_term);
    code_.emit({Op::Barrier});
    code_.if_then(has_result, [&] {
      const bool is_whole = terms.is_constant() && terms.hint() % kTile == 0;
      const Register staged =
          is_whole
              ? integer(kTile)
              : code_.math(Math::Min, code_.math(Math::Subtract, integer(terms), first_term), integer(kTile));
      code_.loop(integer(0), staged, integer(1), [&](Register term) {
        compute_term(first_term, term);
        fold_term(total);
      });
    });
    code_.emit({Op::Barrier});
  });
  reduced_.clear();
  code_.if_then(has_result, [&] { compute(reduce_ + 1, body_.size()); });
}

}  // namespace stridefuzz::engine
