"""Testing a fitted language model beside a trigram, and the table with which its run ends."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from nltk.lm import AbsoluteDiscountingInterpolated

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.extraction.probabilistic import ProbabilisticExtraction
from gramnet.nn.language import LanguageNetwork, log_probabilities, perplexity
from gramnet.run.folder import RunFolder
from gramnet.run.report.page import Page
from gramnet.run.results import (
    NO_TEST_SET,
    Results,
    as_cell,
    chance_note,
    group_metrics,
    interval_metrics,
    write_table,
)
from gramnet.run.terminal import Summary, cells, detail_rows, time_remarks
from gramnet.run.training.checkpoint_files import Record
from gramnet.sequences import Sequences
from gramnet.tasks.language_model import report
from gramnet.tasks.language_model.data import LanguageData, word_surprisals
from gramnet.tasks.language_model.settings import LanguageSettings

_BEGIN = -1  # the trigram's padding
_TIE = 1e-4  # nats; less is rounding
_PAIRS = "test/pair_accuracy"
_KEYS = {"network": "{}/{}", "trigram": "{}/trigram_{}", "automaton": "automaton/{}_{}"}


def results_of(
    network: LanguageNetwork,
    automaton: ProbabilisticAutomaton | None,
    extraction: ProbabilisticExtraction | None,
    grammar: GrammarExtraction | None,
    data: LanguageData,
    record: Record,
    folder: RunFolder,
) -> Results:
    texts, symbols = data.texts, len(data.encoder.alphabet)
    metrics: dict[str, float] = {"data/symbols": symbols}
    notes, models = [], {"network": network.surprisals}
    train = data.strings(texts.train)
    try:
        models["trigram"] = Trigram(train, symbols).surprisals
    except ValueError as error:  # NLTK limits how many n-grams it counts.
        notes.append(f"There is no trigram to compare with. NLTK says: {error}")
    if automaton is not None:
        models["automaton"] = automaton._surprisals
    if texts.test:
        metrics["data/test_overlap"] = data.overlap
        metrics["test/unknown_share"] = data.unknown_share(texts.test)
    else:
        notes.append(NO_TEST_SET)

    columns: dict[str, list[str]] = {}
    of_bad = {"bad_sentence": [as_cell(bad) for _, bad in texts.pairs]} if texts.pairs else {}
    validation, test = data.strings(texts.validation), data.strings(texts.test)
    bad_texts, alphabet = [bad for _, bad in texts.pairs], data.encoder.alphabet
    for name, model in models.items():
        key, column = _KEYS[name].format, "log_probability" if name == "network" else name
        metrics[key("val", "perplexity")] = perplexity(model(validation))
        found = model(test)
        logs = log_probabilities(word_surprisals(found, data.encodings(texts.test), alphabet))
        columns[column] = [f"{x:.6f}" for x in logs]
        if texts.test:
            metrics[key("test", "perplexity")] = perplexity(found)
        if name == "network" and texts.categories and not texts.pairs:
            metrics |= group_metrics("test/perplexity", texts.categories, found, perplexity)
        if texts.pairs:
            bad = model(data.strings(bad_texts))
            bad_logs = log_probabilities(word_surprisals(bad, data.encodings(bad_texts), alphabet))
            of_bad[f"bad_{column}"] = [f"{x:.6f}" for x in bad_logs]
            leads = logs - bad_logs  # The test sentences are the pairs' good ones.
            metrics[key("test", "pair_accuracy")] = float(np.mean(leads > _TIE))
            metrics[key("test", "pair_ties")] = float(np.mean(abs(leads) <= _TIE))
            if name == "network":
                metrics |= interval_metrics(_PAIRS, leads > _TIE, 1)
                notes += chance_note(metrics, _PAIRS, 0.5, "guessing")
                if texts.categories:
                    metrics |= group_metrics(_PAIRS, texts.categories, leads > _TIE)
    if texts.pairs:
        # Such a pair tests the vocabulary, and says little about the grammar.
        unknown = [
            [string.count(symbols - 1) for string in side.tuples()]
            for side in (test, data.strings(bad_texts))
        ]
        if uneven := float(np.mean(np.not_equal(unknown[0], unknown[1]))):
            notes.append(
                f"In {uneven:.1%} of the pairs one sentence has more unknown words than the other, "
                "which counts against it."
            )
    if ties := metrics.get("test/pair_ties"):
        notes.append(
            f"In {ties:.1%} of the pairs the network finds both sentences equally likely, as when "
            "they differ only in unknown words. A tie does not count as right. Are the pairs cased "
            "and spaced as the training sentences are?"
        )

    write_table(folder.path / "predictions.tsv", texts.test, columns | of_bad)

    def fill_page(page: Page) -> None:
        report.add_results(page, grammar.lines if grammar else [])
        report.add_learning(page, record.curves, extraction.tradeoff if extraction else [])
        if automaton is not None:
            sentences = texts.test + texts.validation + texts.train
            report.add_automaton(page, automaton, data.encoder, sentences)

    return Results(metrics, notes, fill_page)


def summary_of(settings: LanguageSettings, metrics: Mapping[str, float]) -> Summary:
    def row(label: str, split: str, figure: str, style: str | None = None) -> list[str]:
        keys = (_KEYS[model].format(split, figure) for model in models)
        return [label, *cells(metrics, *keys, style=style)]

    models = ("network", "automaton", "trigram")
    rows: list[Sequence[str]] = [
        row("validation perplexity", "val", "perplexity", ",.3f"),
        row("test perplexity", "test", "perplexity", ",.3f"),
        *detail_rows(metrics, "test/perplexity", ",.3f"),
        row("pairs whose good sentence is likelier", "test", "pair_accuracy"),
        *detail_rows(metrics, _PAIRS),
        ["states", "", *cells(metrics, "automaton/states", style=",.0f")],
    ]
    remarks = time_remarks(metrics)
    if "automaton/states" in metrics:
        remarks.append("The automaton is fitted to the corpus too, so it can beat its network.")
    return Summary((settings.name, *models), rows, remarks, -metrics["val/perplexity"])


class Trigram:
    """The baseline: interpolated Kneser-Ney, over the symbols 0 to `symbols` - 1 and the end.

    NLTK's own Kneser-Ney class searches all its counts for each answer. Absolute discounting is
    the same model at once, if its lower orders are given each n-gram once for each context.
    """

    def __init__(self, strings: Sequences, symbols: int):
        self._end = symbols
        counts = Counter(self._trigrams(strings))
        bigrams = [trigram[1:] for trigram in counts]
        unigrams = [bigram[1:] for bigram in set(bigrams)]
        unseen = {(symbol,) for symbol in range(symbols + 1)}.difference(unigrams)
        tally = Counter(counts.values())
        discount = (tally[1] + 1) / (tally[1] + 2 * tally[2] + 2)  # Ney et al. 1994
        model = AbsoluteDiscountingInterpolated(3, discount)
        model.counts.update([counts.elements(), bigrams, unigrams, unseen])
        self._probability = cache(lambda *three: model.unmasked_score(three[2], three[:2]))

    def surprisals(self, strings: Sequences) -> Sequences:
        """Minus the natural log probability of each symbol, and then of the end."""
        probabilities = [self._probability(*trigram) for trigram in self._trigrams(strings)]
        return Sequences.of_flat(-np.log(probabilities), strings.lengths + 1)

    def _trigrams(self, strings: Sequences) -> Iterator[tuple[int, ...]]:
        for string in strings.tuples():
            padded = (_BEGIN, _BEGIN, *string, self._end)
            yield from zip(padded, padded[1:], padded[2:], strict=False)
