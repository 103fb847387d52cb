"""The networks of the TAYSIR competition, rebuilt from their weights, and their strings."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gramnet import Automaton

String = tuple[str, ...]
KV_STATES = 600  # at which KV is stopped


@dataclass(frozen=True)
class Problem:
    name: str
    alphabet: list[str]
    model: Callable[[Sequence[String]], np.ndarray]
    train: list[String]
    test: list[String]
    test_labels: list[bool]

    def error(self, automaton: Automaton) -> float:
        return float(np.mean(np.not_equal([*map(automaton.accepts, self.test)], self.test_labels)))


def load_problem(folder: Path) -> Problem:
    described = json.loads((folder / "model.json").read_text())
    weights = {k: torch.from_numpy(v) for k, v in np.load(folder / "weights.npz").items()}
    build = _recurrent if described["kind"] == "RNN" else _transformer
    logits = build(described["config"], weights)
    index = {str(symbol): symbol for symbol in range(described["symbols"])}

    @torch.no_grad()
    def model(strings: Sequence[String]) -> np.ndarray:
        lengths = np.array([len(string) for string in strings])
        rows = np.full((len(strings), lengths.max() + 2), described["end"])
        rows[:, 0] = described["begin"]
        symbols = [index[symbol] for string in strings for symbol in string]
        rows[:, 1:][np.arange(rows.shape[1] - 1) < lengths[:, None]] = symbols
        return logits(torch.from_numpy(rows), torch.from_numpy(lengths + 2)).argmax(1).numpy() == 1

    train, (test, labels) = _read(folder / "train.dat")[0], _read(folder / "test.dat")
    return Problem(folder.name, list(index), model, train, test, labels)


def _read(path: Path) -> tuple[list[String], list[bool]]:
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    return [tuple(row[2:]) for row in rows], [row[0] == "1" for row in rows]


def _recurrent(config: dict, weights: dict[str, Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    rnn = nn.RNN(**config, batch_first=True)
    rnn.load_state_dict({k[4:]: v for k, v in weights.items() if k.startswith("rnn.")})
    head = [name[: -len("weight")] for name in weights if name.startswith("head.")]
    layers = [name for name in head if name + "weight" in weights]
    one_hot = torch.eye(rnn.input_size)

    def logits(rows: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(one_hot[rows], lengths, True, False)
        vectors = torch.cat(list(rnn(packed)[1][-1 - rnn.bidirectional :]), dim=1)
        for name in layers:
            vectors = nn.functional.linear(
                vectors, weights[name + "weight"], weights[name + "bias"]
            )
        return vectors

    return logits


def _transformer(config: dict, weights: dict[str, Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    from transformers import DistilBertConfig, DistilBertForSequenceClassification

    network = DistilBertForSequenceClassification(DistilBertConfig(**config)).eval()
    network.load_state_dict(weights)

    def logits(rows: Tensor, lengths: Tensor) -> Tensor:
        ids = nn.functional.pad(rows + 2, (1, 0), value=1)
        return network(ids, attention_mask=torch.arange(ids.shape[1]) <= lengths[:, None]).logits

    return logits
