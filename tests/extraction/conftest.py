from types import SimpleNamespace

import pytest


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test's model adds to `clock.now`."""
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    for module in ("budget", "oracle"):
        monkeypatch.setattr(f"gramnet.extraction.{module}.time", clock)
    return clock
