"""The simulated GPU, on kernels whose results and faults are known."""

import numpy as np
import pytest
import torch
from stridefuzz._triton.faults import MISALIGNED, OUT_OF_BOUNDS, RACE, UNINFERRED, UNWRITTEN, KernelFault, Unsupported
from stridefuzz._triton.simulation import simulated_gpu, users_kernels

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")


@pytest.fixture(autouse=True, scope="module")
def simulation():
    with users_kernels():
        yield


def mixed(*sizes, dtype=torch.float32):
    return ((torch.arange(torch.Size(sizes).numel()) * 37 % 101 - 50).view(sizes) / 4).to(dtype)


@triton.jit
def arithmetic(a, b, out, n, BLOCK: tl.constexpr):  # type: ignore[name-defined]
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x, y = tl.load(a + i, i < n), tl.load(b + i, i < n, other=1)
    tl.store(out + i, x + y, i < n)
    tl.store(out + n + i, x * y - x, i < n)
    tl.store(out + 2 * n + i, x % y, i < n)
    tl.store(out + 3 * n + i, tl.where(x < y, tl.maximum(x, -y), tl.abs(x)), i < n)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64])
def test_arithmetic_wraps_rounds_and_truncates_as_c_does(dtype):
    a, b = mixed(37, dtype=dtype) * 4, (mixed(37).flip(0).abs() + 1).to(dtype)
    out = torch.zeros(4, 37, dtype=dtype)
    arithmetic[(5,)](a, b, out, 37, BLOCK=8)
    assert torch.equal(out, torch.stack([a + b, a * b - a, a.fmod(b), torch.where(a < b, a.maximum(-b), a.abs())]))


@triton.jit
def copy(source, out, BLOCK: tl.constexpr):  # type: ignore[name-defined]
    tl.store(out + tl.arange(0, BLOCK), tl.load(source + tl.arange(0, BLOCK)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_casts_round_to_nearest_even(dtype):
    bits = np.random.default_rng(1).integers(0x38000000, 0x43000000, 1024, np.int32)
    values = torch.from_numpy(bits & np.tile(np.int32([-1, -0x8000]), 512)).view(torch.float32)
    out = torch.zeros(1024, dtype=dtype)
    copy[(1,)](values, out, BLOCK=1024)
    assert torch.equal(out.float(), values.to(dtype).float())


@triton.jit
def along_rows(source, sums, places, scans, order, columns, BLOCK: tl.constexpr):  # type: ignore[name-defined]
    row, i = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        total += tl.load(source + row * columns + start + i, start + i < columns, other=0)
    first = tl.load(source + row * columns + i)
    tl.store(sums + row, tl.sum(total))
    tl.store(places + row, tl.argmax(first, 0))
    tl.store(scans + row * BLOCK + i, tl.cumsum(first, 0, reverse=True))
    tl.store(order + row * BLOCK + i, tl.sort(first))


def test_loops_reductions_scans_and_sorts():
    x, outs = mixed(3, 21), [torch.zeros(3), torch.zeros(3, dtype=torch.int64), torch.zeros(3, 8), torch.zeros(3, 8)]
    along_rows[(3,)](x, *outs, 21, BLOCK=8)
    first = x[:, :8]
    torch.testing.assert_close(outs, [x.sum(1), first.argmax(1), first.flip(1).cumsum(1).flip(1), first.sort().values])


@triton.jit
def product(a, b, out):
    i = tl.program_id(1) * 256 + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + i, tl.dot(tl.load(a + i), tl.trans(tl.load(b + i))))


def test_dot_and_a_second_axis():
    a, b, out = mixed(3, 16, 16), mixed(3, 16, 16).flip(1), torch.zeros(3, 16, 16)
    product[(1, 3)](a, b, out)
    assert torch.equal(out, a @ b.mT)


@triton.jit
def collatz(out):
    n, steps = tl.program_id(0) + 1, 0
    if n == 4:
        return
    while n != 1:
        n, steps = tl.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1
    tl.store(out + tl.program_id(0), steps)


def test_blocks_that_take_different_ways():
    out = torch.full((7,), -1)
    collatz[(7,)](out)
    assert out.tolist() == [0, 1, 7, -1, 5, 8, 16]


@triton.jit
def counting(counts, lock, guarded):
    tl.atomic_add(counts + tl.arange(0, 8) % 3, 1)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(guarded, tl.load(guarded) + 1)
    tl.atomic_xchg(lock, 0)


def test_atomics_and_a_lock():
    counts, lock, guarded = (torch.zeros(size, dtype=torch.int32) for size in (3, 1, 1))
    counting[(5,)](counts, lock, guarded)
    assert (counts.tolist(), guarded.item()) == ([15, 15, 10], 5)


@triton.jit
def shifted(source, out, shift, promise: tl.constexpr):  # type: ignore[name-defined]
    i = tl.program_id(0) * 4 + tl.arange(0, 4)
    tl.store(out + i, tl.load(source + tl.multiple_of(tl.program_id(0) * 4 + shift, promise) + tl.arange(0, 4)) + 1)


def fault_of(launch):
    with pytest.raises(KernelFault) as raised:
        launch()
    return raised.value.kernel_fault, str(raised.value).splitlines()[0]


def test_an_access_out_of_bounds_names_its_line():
    kind, message = fault_of(lambda: shifted[(2,)](torch.zeros(9), torch.zeros(8), 2, 1))
    assert kind == OUT_OF_BOUNDS
    assert "bytes 8 and 40 of source, which has 36, at test_triton.py:" in message


def test_a_false_promise_of_alignment():
    shifted[(2,)](torch.zeros(12), torch.zeros(8), 2, 2)
    assert fault_of(lambda: shifted[(2,)](torch.zeros(12), torch.zeros(8), 2, 4))[0] == MISALIGNED


def test_a_race_counts_only_if_the_order_matters():
    x = torch.zeros(12)
    shifted[(2,)](x, x, 0, 1)
    assert x.tolist() == [1] * 8 + [0] * 4
    assert fault_of(lambda: shifted[(2,)](x, x, 2, 1))[0] == RACE
    copy[(3,)](x, torch.zeros(4), BLOCK=4)  # All store the same.


def test_a_read_of_unwritten_memory():
    from stridefuzz._triton.memory import allocate

    fresh = allocate((8,), (1,), torch.float32)
    copy[(1,)](torch.ones(4), fresh, BLOCK=4)
    copy[(1,)](fresh, torch.zeros(4), BLOCK=4)
    assert fault_of(lambda: copy[(1,)](fresh, torch.zeros(8), BLOCK=8))[0] == UNWRITTEN


@triton.jit
def hiding_a_write(target, scratch):
    tl.store(scratch, target.to(tl.int64))
    tl.store(tl.load(scratch).to(tl.pointer_type(tl.float32)), 1.0)


def test_a_write_that_pytorch_does_not_infer():
    assert fault_of(lambda: hiding_a_write[(1,)](torch.zeros(1), torch.zeros(1, dtype=torch.int64)))[0] == UNINFERRED


@triton.jit
def with_assembly(x):
    tl.store(x, tl.inline_asm_elementwise("brev.b32 $0, $1;", "=r,r", [tl.load(x)], tl.int32, True, 1))


@triton.jit
def with_a_histogram(x):
    tl.store(x + tl.arange(0, 32), tl.histogram(tl.load(x + tl.arange(0, 32)), 32))


@pytest.mark.parametrize(("kernel", "name"), [(with_assembly, "brev.b32"), (with_a_histogram, "tt.histogram")])
def test_what_it_lacks_is_refused_by_name(kernel, name):
    with pytest.raises(Unsupported, match=name):
        kernel[(1,)](torch.zeros(32, dtype=torch.int32))


def test_inductor_takes_its_gpu_path_only_within_the_simulation():
    from torch.utils._triton import has_triton

    x = torch.arange(9000) % 7
    with simulated_gpu() as tuning, torch.compiler.config.patch(force_disable_caches=True):
        assert torch.equal(torch.compile(lambda t: t.cumsum(0))(x), x.cumsum(0))
        assert (has_triton(), list(tuning.operators.values())) == (True, ["aten.cumsum"])
    assert has_triton() == torch.cuda.is_available()
