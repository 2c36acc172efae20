"""The package's source, for the tests that read it."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "stridefuzz"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py"))}
