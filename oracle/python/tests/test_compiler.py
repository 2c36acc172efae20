import pytest
import torch
from stridefuzz._compilers.compiler import Compiler, find_backend
from stridefuzz._compilers.settings import private_graph_caches
from stridefuzz._observe.observe import eager_run
from stridefuzz._program.program import BadUsage
from stridefuzz._torch_internals import GRAPH_CACHES, INDUCTOR_PASSES, STANCE

PROGRAM = """
def fn(x): return x + 1
def calls(): return [(torch.ones(2),), (torch.zeros(2),), (torch.ones(3),)]
"""


@pytest.fixture
def compiler(options):
    made = Compiler(options)
    yield made
    made.close()


def calls_of(compiler, program):
    return compiler.run(program, eager_run(program)).calls


@pytest.mark.skipif(not STANCE.is_present(), reason="this PyTorch makes no spare calls")
def test_a_spare_call_is_made_only_if_the_guards_accept_it(compiler, program_of):
    calls = calls_of(compiler, program_of(PROGRAM + "SPARE_CALLS = 2"))
    assert [call["ran_compiled_code"] for call in calls] == [True, True, False]
    assert ["skipped" in call for call in calls] == [False, False, True]


def test_spare_calls_are_refused_once_set_stance_has_gone(compiler, program_of, remove, monkeypatch):
    remove(STANCE, "set")
    monkeypatch.setattr(torch, "__version__", "2.100.0")
    [call] = calls_of(compiler, program_of(PROGRAM + "SPARE_CALLS = 2"))
    assert "set_stance" in call["unsupported"]
    assert all(call["ran_compiled_code"] for call in calls_of(compiler, program_of(PROGRAM)))


@pytest.mark.parametrize("release", ["2.4.1", "2.100.0"])
def test_a_warm_cache_case_is_refused_without_the_caches(compiler, program_of, remove, monkeypatch, release):
    remove(GRAPH_CACHES, "folder_of_inductor")
    monkeypatch.setattr(torch, "__version__", release)
    with compiler.using("inductor"):
        [call] = calls_of(compiler, program_of(PROGRAM + "WARM_CACHE = True"))
    assert "graph caches" in call["unsupported"]


@pytest.mark.parametrize(("release", "is_refused"), [("2.4.1", False), ("2.100.0", True)])
def test_another_program_is_refused_once_they_have_gone(compiler, program_of, remove, monkeypatch, release, is_refused):
    remove(GRAPH_CACHES, "folder_of_inductor")
    monkeypatch.setattr(torch, "__version__", release)
    with private_graph_caches(compiler.settings, True):
        assert ("unsupported" in calls_of(compiler, program_of(PROGRAM))[0]) == is_refused


@pytest.mark.parametrize("name", INDUCTOR_PASSES.paths)
def test_inductor_itself_stands_in_for_its_passes_if_any_name_is_missing(remove, name):
    remove(INDUCTOR_PASSES, name)
    assert find_backend("inductor_passes") == "inductor"


def test_a_misspelt_backend_gets_the_nearest():
    with pytest.raises(BadUsage, match="the nearest is 'aot_eager'"):
        find_backend("aot_eagre")


def test_another_backend_is_used_only_for_a_while(compiler):
    compiler.settings.keywords = {"mode": "max-autotune", "fullgraph": True}
    with pytest.raises(KeyError), compiler.using("aot_eager", compiles_each_call=True, dynamic=True):
        assert compiler.settings.keywords == {"fullgraph": True, "dynamic": True}
        raise KeyError
    assert (compiler.backend, compiler.compiles_each_call) == ("eager", False)
    assert compiler.settings.keywords == {"mode": "max-autotune", "fullgraph": True}
