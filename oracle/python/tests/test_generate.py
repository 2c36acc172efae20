from __future__ import annotations

import random
from typing import Any

import pytest
from stridefuzz._generate import programs
from stridefuzz._generate.writer import picture


def results_of(source):
    names: dict[str, Any] = {"__name__": __name__}
    exec(source, names)
    return [names["CALLER"](names["fn"], *call)[0] for call in names["calls"]()]


def test_a_seed_gives_one_program():
    assert programs.write_program(5, 1) == programs.write_program(5, 1) != programs.write_program(6, 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_program_runs_with_only_its_own_text(seed):
    assert results_of(programs.write_program(seed, 1)[0])


def test_each_change_between_calls_alters_what_fn_returns():
    programs.write_program(0, 1)
    drafts = [programs._guards(random.Random(seed)) for seed in range(12)]
    assert sum(bool(draft.changes) for draft in drafts) >= 8
    for draft in drafts:
        for call in range(1, len(draft.changes) + 1):
            changed = picture(draft.run(call)[0])
            kept, draft.changes[call - 1] = draft.changes[call - 1], "pass"
            assert picture(draft.run(call)[0]) != changed, kept
            draft.changes[call - 1] = kept
