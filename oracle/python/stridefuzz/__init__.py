"""Checks that torch.compile does what eager does: `assert_matches_eager`, `watch`, and a plugin for pytest.

The other modules are the side of a torch target that must run inside the user's Python. They need only torch 2.0 or
later. They measure and never judge: the checks are in C++.
"""

from .api import NotCheckedError, Report, UncheckedWarning, assert_matches_eager, watch

__all__ = ["NotCheckedError", "Report", "UncheckedWarning", "assert_matches_eager", "watch"]
