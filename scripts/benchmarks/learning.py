"""Training and the automaton against plain torch, and their growth with data and alphabet."""

import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from itertools import pairwise
from pathlib import Path
from time import perf_counter

import lightning
import numpy as np
import torch
from torch import nn

from benchmarks.measure import TURNS, Comparison, Growth, measure_growth, median_seconds
from gramnet import Automaton, Classifier, load_run
from gramnet.cli import main
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.data import Encoded, LabelledSequences
from gramnet.tasks.classifier.module import ClassifierModule
from gramnet.text.encoders import SymbolEncoder, WindowEncoder
from gramnet.text.languages import built_in_language, draw_examples, source_of
from gramnet.text.toy_corpora import standin

PEER_EPOCHS = 20  # of the plain loop, a repeat; every epoch is the same work, so it is scaled up
QUIET = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def train(folder: Path, *overrides: str) -> dict[str, float]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
        status = main(["train", *overrides, f"hydra.run.dir={folder}"])
    if status:
        raise RuntimeError(said.getvalue())
    return json.loads((folder / "metrics.json").read_text())


def tomita_strings(count: int) -> LabelledSequences:
    source, encoder = source_of(built_in_language("4"), 29), SymbolEncoder("symbols", ("0", "1"))
    drawn = Encoded.of(
        draw_examples(source, count, range(1, 30), np.random.default_rng(0)), encoder
    )
    return LabelledSequences(encoder.sequences(drawn.encodings), np.array(drawn.labels))


def papers_recipe(device: str, folder: Path) -> Comparison:
    """Ours always runs on the compiled kernel, as `device=auto` has it."""
    runs = [
        train(folder / f"paper{seed}", f"seed={seed}", "extract.enabled=false") for seed in range(3)
    ]
    ours = sorted(runs, key=lambda run: run["time/train_s"])[1]

    encoder = WindowEncoder("windows", 2, False)
    encoded = Encoded.of(standin()[0], encoder)
    data = encoder.sequences(encoded.encodings)
    sentences = [torch.from_numpy(data.values[a:b]).to(device) for a, b in pairwise(data.offsets)]
    targets = torch.tensor(
        [[0.9, 0.1] if good else [0.1, 0.9] for good in encoded.labels], device=device
    )
    rnn, readout = nn.RNN(16, 20).to(device), nn.Linear(20, 2).to(device)
    optimizer = torch.optim.SGD([*rnn.parameters(), *readout.parameters()], 0.2, fused=True)

    def plain_loop() -> float:
        for _ in range(PEER_EPOCHS):
            for index in torch.randperm(len(sentences)).tolist():
                outputs = readout(rnn(sentences[index])[1][0]).sigmoid()
                error = 0.5 * (targets[index] - outputs).square().sum()
                optimizer.zero_grad()
                error.backward()
                optimizer.step()
        return error.item()

    return Comparison(
        "window 2, 4,000 epochs, logging on",
        "a plain per-sentence `nn.RNN` loop",
        ours["time/train_s"],
        median_seconds(plain_loop, 3) * 4000 / PEER_EPOCHS,
        100,
        f"our E_avg: {ours['train/error']:.5f}; the peer is scaled from {PEER_EPOCHS} epochs",
    )


class PlainClassifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.rnn, self.readout = (
            nn.Embedding(2, 32),
            nn.RNN(32, 64),
            nn.Linear(64, 2),
        )

    def forward(self, symbols: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        # Padded, which on a CPU is faster than packed.
        states = self.rnn(self.embedding(symbols))[0]
        return self.readout(states[lengths - 1, torch.arange(len(lengths))])

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return nn.functional.cross_entropy(self(*batch[:2]), batch[2])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 0.005, fused=True)


def padded(strings: Sequences) -> np.ndarray:
    """[strings, longest], with zeros after each one's end."""
    rows = np.zeros((len(strings), strings.lengths.max(initial=1)), strings.values.dtype)
    rows[strings.places()] = strings.values
    return rows


def mini_batches(device: str, epochs: int = 6) -> Comparison:
    data = tomita_strings(10_000)
    strings = data.sequences
    parts = [torch.from_numpy(p).long() for p in (padded(strings), strings.lengths, data.labels)]

    class EpochClock(lightning.Callback):
        def __init__(self) -> None:
            self.seconds: list[float] = []

        def on_train_epoch_start(self, trainer, module) -> None:
            self.start = perf_counter()

        def on_train_epoch_end(self, trainer, module) -> None:
            next(module.parameters()).sum().item()  # Waits for a GPU.
            self.seconds.append(perf_counter() - self.start)

    def epoch_seconds(module, source) -> float:
        clock = EpochClock()
        trainer = lightning.Trainer(
            accelerator=device,
            devices=1,
            max_epochs=epochs,
            callbacks=[clock],
            gradient_clip_val=1.0,
            **QUIET,
        )
        trainer.fit(module, source)
        return float(np.median(clock.seconds))

    plain = {"noise": 0, "hint_weight": 0, "balance": False, "teacher": False}
    settings = Classifier("strings", epochs=epochs, **plain)._settings()
    order = np.random.default_rng([0, 0]).permutation(len(data))  # our first epoch's
    batches = [
        (parts[0][rows, : parts[1][rows].max()].T.contiguous(), parts[1][rows], parts[2][rows])
        for rows in np.array_split(order, len(data) // 64)
    ]
    loader, our_seconds, peer_seconds = torch.utils.data.DataLoader(batches, None), [], []
    for _ in range(TURNS):
        ours, peer = ClassifierModule(settings.model, settings.training, 3, data), PlainClassifier()
        our_seconds.append(epoch_seconds(ours, None))
        peer_seconds.append(epoch_seconds(peer, loader))
    our_accuracy = np.mean((ours.network.chances(strings)[:, -1] > 0.5) == data.labels)
    peer_accuracy = (peer(parts[0].T, parts[1]).argmax(1) == parts[2]).float().mean()
    return Comparison(
        "a mini-batch epoch, 64 units, 10,000 strings",
        "`nn.RNN` under Lightning, same batches",
        float(np.median(our_seconds)),
        float(np.median(peer_seconds)),
        1,
        f"training accuracy after {epochs} epochs: {our_accuracy:.3f} and {peer_accuracy:.3f}",
    )


def classifying(device: str, folder: Path) -> Comparison:
    train(folder / "tomita", "experiment=tomita", "data.language=4", f"device={device}")
    run, data = load_run(folder / "tomita"), tomita_strings(100_000)
    strings = data.sequences
    network, rows = run.network.to(device), padded(strings)

    def by_automaton() -> np.ndarray:
        return run.automaton.accepts_encoded(rows, strings.lengths)

    return Comparison(
        "classifying 100,000 encoded strings with the automaton",
        "the network, 32 units",
        median_seconds(by_automaton),
        median_seconds(lambda: network.chances(strings)[:, -1]),
        10,
        f"they agree on {np.mean(by_automaton() == (network.chances(strings)[:, -1] > 0.5)):.2%}",
    )


def comparisons(device: str, data: Path) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train(folder / "warm", "training.epochs=1", "extract.enabled=false")
        return [papers_recipe(device, folder), mini_batches(device), classifying(device, folder)]


def growth(device: str) -> list[Growth]:
    """Whole runs, from drawing the data to the report, of 3 epochs each."""
    common = ["experiment=strings", f"device={device}", "training.epochs=3", "training.attempts=1"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []

        def measured(work: str, size: int, *overrides: str) -> Growth:
            place = folder / f"run{len(rows)}_{size}"
            return measure_growth(work, size, lambda: train(place, *common, *overrides))

        measured("compiling", 0, "data.language=4", "data.strings=500")
        for size in (20, 200):
            # Strings without the symbol 0 twice in a row.
            table = np.array([[1] + [0] * (size - 1), [2] + [0] * (size - 1), [2] * size])
            target = Automaton(tuple(map(str, range(size))), table, np.array([True, True, False]))
            target.save(path := folder / f"{size}.json")
            rows.append(measured("a run of 3 epochs: symbols", size, f"data.target={path}"))
        for size in (10_000, 100_000):
            overrides = ("data.language=4", f"data.strings={size}")
            rows.append(measured("a run of 3 epochs: sentences", size, *overrides))
    return rows
