"""Whatever is done to a file, its reader gives a result or an InputError."""

import contextlib
import random
import warnings
from pathlib import Path

import pytest

from gramnet.automata.machines import Automaton, MooreMachine
from gramnet.errors import InputError
from gramnet.grammar.reading import read_grammar
from gramnet.text.reading import read_labelled, read_unlabelled

INPUTS = Path(__file__).with_name("inputs")
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"'*#%,;:|/\\<>[]{}()-+=.?@&01\xe9\x81"),
    *(
        text.encode()
        for text in ("\ufeff", "\u2028", "\xa0", "\x1c", "²", "٣", "ε", "’", "9" * 5000)
    ),
    *b"-> null true 1e999 -1 [] {} NaN \\ud83d &#55357; &#0; %FF".split(),
    *b"Infinity label text good bad".split(),
    *b"node edge subgraph dir=back shape=record gramnet_version=1 peripheries= ::= %start".split(),
]
SENTENCES = [
    b'{"text": "a b", "label": 1}\n{"text": ["a", 2], "label": false}\n',
    b'[{"sentence_good": "A b.", "sentence_bad": "B a."}]',
    b"Title\nx1\t1\t\tA b.\nx1\t0\t*\tB a.\n",
    b'A b.,yes\n"B, a.",no\n',
    b"Islands\n(1) a. A b.\n b. *B a.\n(2) *C c.\n",
    b"+ 1 0\n- 0\n+\n",
    b"sentence\nA b.\n",
    b"id,text\n0,A b.\n1,B a.\n",
]


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 12, len(content)])
        other = rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), content[other:][:20]])
        content = content[:start] + piece + content[end:]
    return content


def inputs(*suffixes):
    return [(p.suffix, p.read_bytes()) for p in sorted(INPUTS.iterdir()) if p.suffix in suffixes]


def automata(folder):
    acceptor = Automaton(("0", "a b"), [[0, 1], [1, 0]], [True, False], "0")
    moore = MooreMachine(("a",), [[1], [2], [0]], [0, 1, 2], ["x", 2, True])
    found = inputs(".att", ".dot", ".gv")
    for machine, suffixes in ((acceptor, ".json .dot .att"), (moore, ".json .dot")):
        for suffix in suffixes.split():
            machine.save(folder / f"saved{suffix}")
            found.append((suffix, (folder / f"saved{suffix}").read_bytes()))
    return found


def with_its_symbol_table(path):
    path.with_suffix(".att").write_text("0 1 1\n1 1 2\n1\n")
    return Automaton.load(path.with_suffix(".att"))


def sentences(_):
    return inputs(".csv", ".txt", ".dat") + [(s, x) for x in SENTENCES for s in (".txt", ".csv")]


READERS = {
    "labelled": (read_labelled, sentences),
    "unlabelled": (read_unlabelled, sentences),
    "automaton": (Automaton.load, automata),
    "symbols": (with_its_symbol_table, lambda _: [(".syms", b"<eps>\t0\np\t1\nq\t2\n")]),
    "grammar": (read_grammar, lambda _: inputs(".bnf", ".pcfg", ".fcfg")),
}


@pytest.mark.parametrize("kind", READERS)
def test_a_mutated_file_gives_a_result_or_a_message(tmp_path, kind):
    read, find_samples = READERS[kind]
    rng, results = random.Random(0), []
    for suffix, content in 6 * find_samples(tmp_path):
        path = tmp_path / f"mutated{suffix}"
        path.write_bytes(mutated(content, rng))
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            results.append(read(path))
    assert results  # Some mutations are harmless, so the readers were run to their ends.
