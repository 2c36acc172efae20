import pytest
from stridefuzz._observe.errors import chain_of, describe, details_of, device_error


class BackendCompilerFailed(Exception):
    pass


class Unsupported(Exception):
    pass


def raised(error, cause=None):
    try:
        raise error from cause
    except Exception as caught:
        return caught


@pytest.mark.parametrize(
    ("error", "first_line"),
    [
        (raised(ValueError("\nwrong\nand more")), "ValueError: wrong"),
        (raised(KeyError("k")), "KeyError in raised: 'k'"),
        (raised(ValueError()), "ValueError in raised: "),
        (raised(ValueError("Exception from node.cpp:80:\nno such axis")), "ValueError: no such axis"),
        (raised(BackendCompilerFailed("failed"), raised(ValueError("wrong"))), "ValueError: wrong"),
        (raised(OSError("outer"), raised(ValueError("inner"))), "OSError: outer"),
    ],
)
def test_the_first_line_names_the_cause(error, first_line):
    assert describe(error).splitlines()[0] == first_line


def test_our_frames_show_only_in_our_own_errors():
    code = compile("1 / 0", "<stridefuzz_worker.a>", "exec")
    with pytest.raises(ZeroDivisionError) as caught:
        exec(code)
    assert "<stridefuzz_worker.a>" not in describe(caught.value)
    assert "<stridefuzz_worker.a>" in describe(caught.value, is_ours=True)


def test_a_chain_that_loops_ends():
    first, second = ValueError(), KeyError()
    first.__cause__, second.__cause__ = second, first
    assert chain_of(first) == [first, second]


def test_any_unsupported_but_pytorchs_own_is_a_refusal():
    assert details_of(raised(BackendCompilerFailed(), Unsupported("sort\nmore")))["unsupported"] == "sort"
    dynamos = type("Unsupported", (Exception,), {"__module__": "torch._dynamo.exc"})
    assert details_of(raised(dynamos("sort")))["unsupported"] == ""


def test_the_users_lines_are_cut_from_the_message():
    found = details_of(raised(ValueError("wrong\n\nWhile executing %add")))
    assert (found["innermost_message"], found["raised_in_backend"]) == ("wrong", False)


def test_only_a_fault_of_the_device_counts_as_one():
    assert device_error("cpu", [{"error": "ValueError: wrong\nCUDA error"}]) == ""
    assert device_error("cpu", [{}, {"stopped": "CUDA error: illegal address\nmore"}]) == "CUDA error: illegal address"


def test_errors_of_the_cpp_compiler_differ_in_their_first_line():
    kind = type("CppCompileError", (RuntimeError,), {})
    error = kind("C++ compile error\n\nOutput:\nmain.cpp:3:1: error: no member named to\nmain.cpp:4:1: error: more")
    assert describe(error).splitlines()[0] == "CppCompileError: C++ compile error: no member named to"
