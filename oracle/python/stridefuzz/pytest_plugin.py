"""With `pytest --stridefuzz`, each `.case` file is a test on each target.

A known bug is a strict expected failure, so the test fails once the bug is gone. A bug is known if the case's
`Expect:` note says so, or if the case lies in the folder of `--stridefuzz-known`.

With `pytest --stridefuzz-watch`, whatever a test compiles is checked against eager, and a difference fails that test.
"""

from __future__ import annotations

import contextlib
import json
import pathlib
import re
import shlex
import subprocess
from typing import Any, Generator, Iterator

import pytest

from ._command import find_stridefuzz

STATUSES = {"agreed", "refused", "invalid", "inconclusive"}
VERDICTS = pytest.StashKey["dict[str, dict[str, Any]]"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stridefuzz")
    group.addoption("--stridefuzz", action="store_true", help="collect .case files as tests")
    group.addoption(
        "--stridefuzz-target", action="append", metavar="T", help="once for each target; torch:inductor by default"
    )
    group.addoption("--stridefuzz-known", metavar="DIR", help="the cases in here are expected to fail")
    group.addoption("--stridefuzz-flags", default="", metavar="FLAGS", help="more flags for `stridefuzz replay`")
    group.addoption("--stridefuzz-watch", action="store_true", help="check all that the tests compile against eager")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("stridefuzz_watch"):
        config.pluginmanager.register(Watching(config))


class Watching:
    def __init__(self, config: pytest.Config) -> None:
        from ._watch.session import Session

        stack = contextlib.ExitStack()
        self._watch = stack.enter_context(Session().installed())
        config.add_cleanup(stack.close)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """For a test, and for its fixtures as they are set up and torn down."""
        report = (yield).get_result()
        failures = self._watch.take_failures()
        if failures and report.passed:
            report.outcome, report.longrepr = "failed", failures
        elif failures:
            report.sections.append(("stridefuzz", failures))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # With pytest-xdist the tests run in other processes.
        is_spread = getattr(session.config.option, "numprocesses", None) or hasattr(session.config, "workerinput")
        if session.exitstatus == 0 and not (
            self._watch.ledger.regions or is_spread or session.config.option.collectonly
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"stridefuzz: {self._watch.ledger.summary()}")


def pytest_collect_file(file_path: pathlib.Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_asked = parent.config.getoption("stridefuzz") or parent.config.getoption("stridefuzz_target")
    return CaseFile.from_parent(parent, path=file_path) if is_asked and file_path.suffix.lower() == ".case" else None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        text = self.path.read_text(encoding="utf-8", errors="replace")
        known = self.config.getoption("stridefuzz_known")
        is_listed = known is not None and pathlib.Path(known).resolve() in self.path.resolve().parents
        for target in self.config.getoption("stridefuzz_target") or ["torch:inductor"]:
            item = CaseItem.from_parent(self, name=target)
            note = re.search(rf"^#\s*Expect:(?:.*,)?\s*{re.escape(target)} ([\w|-]+)", text, re.MULTILINE)
            expected = set(note[1].split("|")) if note else set()
            item.expected = expected
            if expected - STATUSES or (is_listed and not expected):
                is_sure = expected.isdisjoint(STATUSES)
                item.add_marker(pytest.mark.xfail(reason="a known bug", strict=is_sure, raises=Mismatch))
            yield item


class Mismatch(AssertionError):
    pass


def _complaint(verdict: dict[str, Any]) -> str:
    lines = [f"{m['check']}: {m['message']}" for m in verdict["mismatches"]] or [
        f"{verdict['status']}: {verdict['reason']}"
    ]
    varied = [f"with {verdict['variation']['description']}:"] if verdict["variation"] else []
    return "\n".join(varied + lines)


class CaseItem(pytest.Item):
    expected: set[str]  # By its note.

    def runtest(self) -> None:
        results = self.config.stash.setdefault(VERDICTS, {})
        if self.name not in results:
            results[self.name] = self._replay_all()
        result = results[self.name]
        verdicts = [file for file in result["files"] if file["path"] == str(self.path)]  # With its variations.
        if not verdicts:
            own = [error for error in result["errors"] if str(self.path) in error]
            pytest.fail("\n".join(own or result["errors"]), pytrace=False)
        if failures := [_complaint(verdict) for verdict in verdicts if verdict["status"] == "failed"]:
            raise Mismatch("\n".join(failures))
        if verdicts[0]["status"] != "agreed" and verdicts[0]["status"] in self.expected:
            pytest.skip(_complaint(verdicts[0]))
        for verdict in verdicts:
            if verdict["status"] == "inconclusive":
                pytest.fail(_complaint(verdict), pytrace=False)
        if result["agreed"] + result["failed"] == 0:
            pytest.fail(f"{self.name} has checked no case at all. This one is {_complaint(verdicts[0])}", pytrace=False)
        if verdicts[0]["status"] != "agreed":
            pytest.skip(_complaint(verdicts[0]))

    def _replay_all(self) -> dict[str, Any]:
        """One process checks all of this target's cases, since starting PyTorch takes longer than most do."""
        paths = [str(item.path) for item in self.session.items if isinstance(item, CaseItem) and item.name == self.name]
        flags = shlex.split(self.config.getoption("stridefuzz_flags"))
        command = [find_stridefuzz(), "replay", "--json", f"--target={self.name}", *flags, *paths]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        return dict(json.loads(done.stdout)) if done.stdout else {"files": [], "errors": [done.stderr]}

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(Mismatch) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[pathlib.Path, int, str]:
        return self.path, 0, f"{self.path.name} on {self.name}"
