"""A grammar read off a real treebank, against a chart that shares no code with the parser."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from gramnet import Sampling, compile_grammar

PEER = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/treebank_pcfg.py"))


def test_energies_and_marginals_equal_a_plain_charts(public_data, tmp_path):
    article = (public_data / "treebank/dev/17244351.tree").read_text().splitlines()
    (tmp_path / "trees").write_text("\n".join(article[:150]))
    grammar, sentences = PEER.read_pcfg(tmp_path), [t.leaves() for t in PEER.tag_trees(tmp_path)]
    sentences = [words for words in sentences if 8 <= len(words) <= 22][:5]
    chart = PEER.NumpyChart(grammar)
    energies, truth = list(map(chart.energy, sentences)), chart.marginals(sentences[0])
    for device in (None, "cpu"):
        parser = compile_grammar(grammar, sampling=Sampling(device=device))
        assert [parse.energy for parse in parser.parse_all(sentences)] == pytest.approx(energies)
        found = {m[:3]: m.probability for m in parser.parse(sentences[0], marginals=True).marginals}
        assert dict.fromkeys(truth, 0) | found == pytest.approx(truth, abs=1e-9)
