"""Each test plants a fault in one part of the compiler, and expects that part as the first place."""

import contextlib
from unittest import mock

import pytest
import torch
from stridefuzz._compilers import inductor_passes
from stridefuzz._compilers.compiler import Compiler
from stridefuzz._locate import parts
from stridefuzz._locate.experiments import AGREED, SAME, Experiments
from stridefuzz._locate.locate import Locator
from stridefuzz._locate.subjects import Subject
from stridefuzz._observe.state_observer import StateObserver, reading_into
from stridefuzz._torch_internals import COMPLETE_SINCE, release
from stridefuzz._worker.sides import run_on_target

pytestmark = pytest.mark.skipif(release() < COMPLETE_SINCE, reason="the faults are planted in private code")
aten = torch.ops.aten
CALLS = "\ndef calls(): return [(torch.tensor([-1.0, 2.0, 3.0]),)]"


def seen_in(calls):
    """The tensors that have names, which leaves out their bases."""
    return [
        (call.get("state"), [tensor["values"] for _, tensor in zip(call.get("names", ()), call.get("tensors", ()))])
        for call in calls
    ]


@pytest.fixture
def set_up(options, program_of, tmp_path):
    """Gives a compiler, a program that is loaded anew for each trial, and a judge that wants eager's very bytes."""
    with contextlib.ExitStack() as stack:

        def make(backend, text):
            compiler = stack.enter_context(contextlib.closing(Compiler({**options, "backend": backend})))
            program = program_of(text, "program.py")
            eager = StateObserver(program, program.fn, reading_into(str(tmp_path))).run()
            request = {"eager": eager, "draws": False, "folder": str(tmp_path)}
            subject = Subject(
                text,
                len(eager),
                lambda task: task(program_of(text, "program.py")),
                lambda program, with_caches: run_on_target(request, program, compiler, with_caches),
            )
            return compiler, subject, lambda calls: AGREED if seen_in(calls) == seen_in(eager) else SAME

        yield make


@pytest.fixture
def locate(set_up):
    def stage_and_functions(backend, text):
        locator = Locator(*set_up(backend, text))
        stage = locator.stage()
        return stage.name, [place.function.rpartition(".")[2] for place in locator.places_in(stage, [])]

    return stage_and_functions


def wrong_hardswish(x):
    return x * 7


def test_a_decomposition_in_inductors_table_is_told_from_the_others(locate):
    from torch._inductor.decomposition import select_decomp_table

    with mock.patch.dict(select_decomp_table(), {aten.hardswish.default: wrong_hardswish}):
        found = locate("inductor", "def fn(x): return torch.nn.functional.hardswish(x).clamp(0, 50)" + CALLS)
    assert found == ("Inductor (decompositions and partitioning)", ["wrong_hardswish"])


def test_of_two_patterns_in_one_pass_the_wrong_one_is_the_place(locate):
    from torch._inductor.pattern_matcher import Arg, CallFunction, PatternMatcherPass, register_graph_pattern

    patterns = PatternMatcherPass()

    @register_graph_pattern(CallFunction(aten.abs.default, Arg()), pass_dict=patterns)
    def keeps_abs(match, x):
        match.replace_by_example(lambda x: torch.maximum(x, -x), [x])

    @register_graph_pattern(CallFunction(aten.floor.default, Arg()), pass_dict=patterns)
    def breaks_floor(match, x):
        match.replace_by_example(lambda x: x + 1, [x])

    with torch._inductor.config.patch(post_grad_custom_pre_pass=patterns.apply):
        for body in ("x.abs().floor()", "x.floor().abs()"):
            assert locate("inductor", f"def fn(x): return {body}" + CALLS)[1] == ["breaks_floor"]


def wrong_lowering(x):
    return x


def test_a_lowering_is_found_by_falling_back_to_aten(set_up):
    """A view is tried first, and cures nothing. Neither operator needs C++."""
    from torch._inductor.lowering import lowerings

    experiments = Experiments(*set_up("inductor", "def fn(x): return x.neg().view(3, 1)" + CALLS))
    with mock.patch.dict(lowerings, {aten.neg.default: wrong_lowering}):
        assert experiments.run(inductor_passes.backend).verdict == AGREED
        assert [place.function for place in experiments.culprit(parts.LOWERINGS, "inductor")[1]] == ["wrong_lowering"]


def test_dynamos_model_of_a_call_is_found_by_a_graph_break(locate):
    def wrong_order(self, tx, name, args, keywords):
        return call_method(self, tx, "clear" if name == "reverse" else name, args, keywords)

    from torch._dynamo.variables.lists import ListVariable

    call_method = ListVariable.call_method
    text = "def fn(x):\n    sizes = [max(1, 2), 3]\n    sizes.reverse()\n    return x * len(sizes)" + CALLS
    with mock.patch.object(ListVariable, "call_method", wrong_order):
        model = "list_clear" if hasattr(ListVariable, "list_clear") else "call_method"
        assert locate("eager", text) == ("Dynamo", [model])


def test_a_lost_write_to_python_state_points_to_the_side_effects(locate):
    from torch._dynamo.side_effects import SideEffects

    def forgets(self, *args, **keywords):
        pass

    text = "count = 0\ndef fn(x):\n    global count\n    count += 1\n    return x + 1" + CALLS
    with mock.patch.object(SideEffects, "codegen_update_mutated", forgets):
        assert locate("eager", text) == ("Dynamo", ["forgets"])


def test_a_fault_that_no_experiment_narrows_gets_no_place(monkeypatch, locate):
    """The compiler wraps the same function, so the patch has to outlast it."""
    from torch._dynamo.output_graph import OutputGraph

    def doubles(self, module, *_):
        return lambda *inputs: [result * 2 for result in module(*inputs)]

    monkeypatch.setattr(OutputGraph, "call_user_compiler", doubles)
    assert locate("eager", "def fn(x): return x.sin()" + CALLS) == ("Dynamo", [])


def test_the_decompositions_are_put_back():
    operator = aten.upsample_nearest2d.vec
    before = dict(operator.py_kernels)
    with parts.DECOMPOSITIONS.watching({}, "aten.upsample_nearest2d"):
        assert len(operator.py_kernels) < len(before)
    assert operator.py_kernels == before


def test_a_result_that_generated_code_rejects_points_to_its_fake_kernel():
    message = "expected size 3==3, stride 2==1 at dim=0\nError in op: torch.ops.aten.mm.default\nThis error most often"
    assert parts.fake_kernels_named_in(message) == [("torch/_meta_registrations.py", "meta_mm")]
