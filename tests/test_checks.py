"""Every way in reads lists of sentences, and whole numbers, alike."""

from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from gramnet import GrowingNeuralGas, InputError, compile_grammar, extract, load_run
from gramnet.extraction.strings import sampled

GRAMMAR = "S -> 'a' | 'a' S"


def test_a_tables_column_is_read_and_never_its_name():
    table, rng = pd.DataFrame({"ab": ["a", "a a"]}), np.random.default_rng(0)
    assert sorted(sampled(table, "strings", rng)) == ["a", "a a"]
    assert [p.sentence for p in compile_grammar(GRAMMAR).parse_all(table)] == ["a", "a a"]
    with pytest.raises(InputError, match="strings: give one column of the table, not 2"):
        extract(lambda strings: [True] * len(strings), "ab", table.assign(b=1))


def test_an_array_of_one_column_holds_sentences_to_classify_and_symbols_to_extract_on():
    run = load_run(Path(__file__).parent / "stored_runs" / "format_2" / "characters")
    assert run.classify(np.array([["a b"], ["b"]])) == run.classify(["a b", "b"])
    (string,) = sampled(np.array([["det"]]), "strings", np.random.default_rng(0))
    assert list(string) == ["det"]


@pytest.mark.parametrize("sentences", [repeat("a"), {"a"}, {"a": 1}])
def test_a_written_grammars_parser_takes_any_iterable(sentences):
    assert next(compile_grammar(GRAMMAR).parse_all(sentences, seed=np.int64(1))).status == "parsed"


def test_the_gas_takes_whole_numbers_of_any_type_and_names_the_rest():
    points = torch.arange(12.0).reshape(6, 2)
    gas = GrowingNeuralGas(np.int64(2), torch.tensor(8))
    assert gas.fit(points, seed=-1, units=np.int8(6))[-1].units == 6
    for name, call in {
        "max_units": lambda: GrowingNeuralGas(2, 10.0),
        "dimensions": lambda: GrowingNeuralGas("2", 10),
        "units": lambda: gas.fit(points, 0, units=2.5),
        "seed must be a whole": lambda: gas.fit(points, seed=1.5),
        "seed must fit": lambda: gas.fit(points, seed=2**64),
    }.items():
        with pytest.raises(InputError, match=name):
            call()
