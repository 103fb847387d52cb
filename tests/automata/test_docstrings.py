import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "name", ["automata.deterministic", "automata.machines", "automata.probabilistic", "gas.gas"]
)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(f"gramnet.{name}"))
    assert attempted and not failed
