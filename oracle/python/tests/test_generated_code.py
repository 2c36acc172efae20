import os
from types import SimpleNamespace

import pytest
from stridefuzz._compilers.generated_code import GeneratedCode, probe_vector_instructions
from stridefuzz._torch_internals import CODE_GENERATION, MissingInterface

SCALAR = 'extern "C" void kernel() {}'


@pytest.mark.parametrize(
    ("source", "vectors", "name"),
    [
        ("@triton_heuristics.pointwise()\n@triton.jit", [], "Triton kernels: pointwise"),
        (SCALAR + "at::vec::Vectorized", ["avx2"], "C++ with 256-bit vectors"),
        (SCALAR, ["avx2"], "scalar C++"),
        (SCALAR, [], "scalar C++, because Inductor cannot vectorize in this Python"),
        ("extern_kernels.mm(a, b)", [], "only calls of PyTorch's own kernels"),
    ],
)
def test_code_is_named_once(source, vectors, name):
    result = (SimpleNamespace(value=source), "")
    replacements = {
        "codegen": lambda _: result,
        "usable_vectors": lambda: vectors,
        "chosen_vectors": lambda: SimpleNamespace(bit_width=lambda: 256),
    }
    with pytest.MonkeyPatch.context() as patches:
        for replaced, replacement in replacements.items():
            owner, attribute = CODE_GENERATION.place_of(replaced)
            patches.setattr(owner, attribute, replacement)
        generated = GeneratedCode()
        assert CODE_GENERATION.codegen(SimpleNamespace(buffers=[])) is result
        generated.stop()
        assert CODE_GENERATION.codegen is replacements["codegen"]
    assert generated.take() == {name}
    assert generated.take() == set()


def test_the_probe_does_not_see_that_an_earlier_one_has_passed(tmp_path):
    files = [tmp_path / "probe.load_ok", tmp_path / "probe.so"]
    for file in files:
        file.touch()
    seen: list[bool] = []
    with CODE_GENERATION.patch("usable_vectors", lambda: seen.extend(map(os.path.isfile, files))):
        probe_vector_instructions()
    assert seen == [False, True]


def test_each_installation_builds_its_own_probe(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    folders: list[str] = []
    with CODE_GENERATION.patch("usable_vectors", lambda: folders.append(os.environ["TORCHINDUCTOR_CACHE_DIR"])):
        for prefix in ("/one", "/other", "/one"):
            monkeypatch.setattr("sys.prefix", prefix)
            probe_vector_instructions()
    assert folders[0] == folders[2] != folders[1]
    assert os.path.dirname(folders[0]) == os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(tmp_path)


def test_a_missing_interface_shows_before_any_compilation(remove):
    remove(CODE_GENERATION, "chosen_vectors")
    with pytest.raises(MissingInterface, match="pick_vec_isa"):
        GeneratedCode()
