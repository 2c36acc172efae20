import ctypes
import os
import subprocess

import pytest
import torch
from stridefuzz._compilers.kernels import KernelBatch, NotBuilt
from stridefuzz._torch_internals import KERNEL_BATCHES

pytestmark = pytest.mark.skipif(not KERNEL_BATCHES.is_present(), reason="this PyTorch builds each kernel by itself")

TYPES = ["float*", "const int64_t"]


def source_of(statement):
    return f'#include <stdint.h>\nextern "C" void kernel(float* out, const int64_t n) {{ {statement}; }}'


@pytest.fixture
def builds(tmp_path):
    """Stands in for Inductor's loader, without the headers that take its time. It lists what it has been given."""
    sources = []

    def load(types, source, **_):
        sources.append(source)
        library = tmp_path / f"{len(sources)}.so"
        command = [os.environ.get("CXX", "g++"), "-shared", "-fPIC", "-xc++", "-", "-o", str(library)]
        done = subprocess.run(command, input=source, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        entry = ctypes.CDLL(str(library)).kernel
        entry.argtypes = [ctypes.c_int64] * len(types)
        return entry

    with KERNEL_BATCHES.patch("load", load):
        yield sources


def test_kernels_wait_and_are_built_together(builds):
    batch = KernelBatch()
    with batch.deferring():
        first, second, again = (
            KERNEL_BATCHES.load(TYPES, source_of(s)) for s in ("out[0] = n", "out[1] = -n", "out[0] = n")
        )
    out = torch.zeros(2)
    with pytest.raises(NotBuilt):
        first(out, 3)
    assert batch.build()
    first(out, 3)
    second(out, 4)
    assert out.tolist() == [3, -4]
    assert again is first
    assert not batch.build()
    assert len(builds) == 1


def test_an_unusual_kernel_is_built_at_once(builds):
    with KernelBatch().deferring():
        KERNEL_BATCHES.load(["float*", "float"], source_of(""))
    assert builds == [source_of("")]


def test_only_the_kernel_that_does_not_compile_stays_unbuilt(builds):
    batch = KernelBatch()
    with batch.deferring():
        kernel = KERNEL_BATCHES.load(TYPES, source_of("nonsense"))
        good = KERNEL_BATCHES.load(TYPES, source_of("out[0] = n"))
    assert batch.build()
    assert not batch.build()
    assert len(builds) == 2
    good(out := torch.zeros(1), 3)
    assert out.item() == 3
    with pytest.raises(NotBuilt):
        kernel(torch.zeros(1), 0)


def test_nothing_waits_without_the_interface(builds, remove):
    remove(KERNEL_BATCHES, "vector_width")
    with KernelBatch().deferring():
        KERNEL_BATCHES.load(TYPES, source_of(""))
    assert len(builds) == 1
