import contextlib
import io
import json
import re
from unittest import mock

import pytest
from stridefuzz._compilers.compiler import Compiler
from stridefuzz._torch_internals import DYNAMO, REPLACEMENTS, SHORTCUTS
from stridefuzz._worker import protocol, serve

from .sources import PACKAGE

CASE = {"source": "import torch\ndef fn(x): return x + 1\ndef calls(): return [(torch.ones(2),)]", "file": "<case>"}


def replies_to(options, *requests):
    """The first is the greeting."""
    replies = io.StringIO()
    lines = io.StringIO("".join(json.dumps(request) + "\n" for request in requests))
    with contextlib.ExitStack() as stack:

        def closed_afterwards(options):
            """A worker leaves its settings and patches in place."""
            return stack.enter_context(contextlib.closing(Compiler(options)))

        stack.enter_context(mock.patch.object(serve, "Compiler", closed_afterwards))
        serve.serve(options, lines, replies)
    return [json.loads(line) for line in replies.getvalue().splitlines()]


def test_a_message_needs_the_keys_of_its_bases_too():
    with pytest.raises(protocol.ProtocolError, match="lacks 'file', 'index'"):
        protocol.checked(protocol.Smaller, {"source": "", "step": 0})
    with pytest.raises(protocol.ProtocolError, match="no object"):
        protocol.checked(protocol.Request, "same")


def test_a_check_has_two_replies(options):
    greeting, eager, compiled = replies_to(options, {"do": "check", **CASE})
    assert greeting.keys() == protocol.Greeting.__annotations__.keys()
    assert greeting["lacks"] == []
    assert compiled["target"][0]["ran_compiled_code"]
    assert compiled["target"][0]["tensors"] == eager["eager"][0]["tensors"]


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ({"do": "dance"}, "there is no request 'dance'"),
        ({"do": "load_case", **CASE}, "there is no request 'load_case'"),
        (CASE, "lacks 'do'"),
        ({"do": "eager", "file": "<case>"}, "lacks 'source'"),
        ({"do": "check", **CASE}, "needs a worker with a backend"),
    ],
)
def test_a_bad_request_is_an_error_and_the_next_is_answered(options, request_, said):
    _, failure, answer = replies_to({**options, "backend": ""}, request_, {"do": "eager", **CASE})
    assert said in failure["internal_error"].splitlines()[0]
    assert len(answer["eager"]) == 1


def test_a_reply_that_lacks_a_key_is_not_sent(options, monkeypatch):
    monkeypatch.setattr(Compiler, "answer", lambda _, trial: {"target": trial.calls})
    assert "lacks 'bad_usage', 'breaks'" in replies_to(options, {"do": "check", **CASE})[-1]["internal_error"]


def test_a_worker_does_not_start_without_an_option(options):
    del options["hunting"]
    [failure] = replies_to(options)
    assert "lacks 'hunting'" in failure["cannot_start"]


def test_an_unknown_judgement_is_an_error(options):
    wants = {"wants_workarounds": False, "wants_places": False, "neighbours": [], "blamed": []}
    two_calls = CASE["source"].replace("),)]", "),)] * 2")
    replies = replies_to(options, {"do": "locate", **CASE, "source": two_calls, **wants}, "perhaps")
    assert "there is no judgement 'perhaps'" in replies[-1]["internal_error"]


def test_the_harness_sends_every_request_and_no_other():
    root = PACKAGE.parents[2]
    code = "".join(
        path.read_text("utf-8") for part in ("oracle", "repro", "fuzzers") for path in (root / part).rglob("*.cpp")
    )
    assert [name for name in serve.ROUTES if f'"{name.replace("observe_", "")}"' not in code] == []
    client = "".join(path.read_text("utf-8") for path in (root / "oracle/client").glob("*.cpp"))
    sent = set(re.findall(r'\{"do", "(\w+)"\}', client))
    assert "check_all" in sent
    assert sent <= serve.ROUTES.keys()


def test_the_greeting_says_what_the_worker_does_without(options, remove, monkeypatch):
    monkeypatch.setattr("stridefuzz._compilers.compiler._take_shortcuts", lambda: None)  # They last.
    monkeypatch.setattr("sys.monitoring", None, raising=False)  # So does coverage.
    remove(SHORTCUTS, "profile_guards")
    [greeting] = replies_to({**options, "hunting": True})
    assert SHORTCUTS.lack() in greeting["lacks"]


def test_a_notice_says_what_one_request_does_without(options, remove):
    remove(REPLACEMENTS, "register")
    _, notice, _ = replies_to(
        {**options, "backend": ""}, {"do": "seeds_of_pass", "pass": "math:no", "stage": "pre-grad"}
    )
    assert notice == {"notice": {"lacks": [REPLACEMENTS.lack()]}}


def test_a_missing_interface_is_not_taken_for_a_misspelt_backend(options, remove):
    remove(DYNAMO, "lookup_backend")
    failure = {"missing_interface": DYNAMO.lack()}
    assert replies_to(options) == [failure]
    assert replies_to({**options, "backend": ""}, {"do": "describe_compiler", "target": "torch:eager"})[1] == failure
