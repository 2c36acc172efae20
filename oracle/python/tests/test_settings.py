import os

import pytest
import torch
from stridefuzz._compilers.settings import Settings, private_graph_caches
from stridefuzz._program.program import BadUsage
from stridefuzz._torch_internals import CACHING, CAPTURING, GRAPH_CACHES, PINNED, MissingInterface


@pytest.fixture
def settings_of():
    made = []

    def make(*options, backend="inductor", mode=""):
        made.append(Settings(backend, mode, list(options)))
        return made[-1]

    yield make
    for settings in reversed(made):
        settings.undo()


@pytest.mark.parametrize("key", ["cpp.threads", "inductor.cpp.threads", "torch._inductor.config.cpp.threads"])
def test_an_option_is_set_and_undone(settings_of, key):
    settings = settings_of(f"{key} = 7")
    before = torch._inductor.config.cpp.threads
    settings.apply()
    assert torch._inductor.config.cpp.threads == 7
    settings.undo()
    assert torch._inductor.config.cpp.threads == before


def test_keywords_go_only_to_a_backend_that_takes_them(settings_of):
    options = ("dynamic=true", "backend.level=fast")
    assert settings_of(*options, backend="mine").keywords == {"dynamic": True, "options": {"level": "fast"}}
    assert settings_of(*options, backend="aot_eager", mode="max-autotune").keywords == {"dynamic": True}


def test_a_misspelt_setting_gets_the_nearest(settings_of):
    with pytest.raises(BadUsage, match="the nearest is 'max_fusion_size'"):
        settings_of("max_fusion_sise=1")


def test_a_pinned_setting_outranks_the_user(settings_of):
    settings_of("suppress_errors=true").apply()
    assert PINNED.suppress_errors is False


def test_only_a_case_has_its_scalars_captured(settings_of):
    settings = settings_of()
    settings.apply()
    assert not CAPTURING.capture_scalar_outputs
    settings.apply(for_a_case=True)
    assert CAPTURING.capture_scalar_outputs


def test_a_pinned_setting_that_has_gone_is_an_error(settings_of, remove, monkeypatch):
    remove(PINNED, "fx_graph_cache")
    monkeypatch.setattr(torch, "__version__", "2.0.0")
    settings_of()
    monkeypatch.setattr(torch, "__version__", "2.100.0")
    with pytest.raises(MissingInterface, match="fx_graph_cache"):
        settings_of()


@pytest.mark.skipif(not GRAPH_CACHES.is_present(), reason="this PyTorch has no graph caches within reach")
def test_the_graph_caches_are_private_and_on_only_where_wanted(settings_of):
    settings = settings_of()
    usual = GRAPH_CACHES.folder_of_inductor()
    with private_graph_caches(settings, True), private_graph_caches(settings, False):
        settings.apply()
        assert CACHING.fx_graph_cache and CACHING.enable_autograd_cache
        private = os.path.dirname(GRAPH_CACHES.folder_of_inductor())
        assert os.listdir(private) == []
    settings.apply()
    assert not CACHING.fx_graph_cache and not CACHING.enable_autograd_cache
    assert GRAPH_CACHES.folder_of_inductor() == usual
    assert not os.path.exists(private)
