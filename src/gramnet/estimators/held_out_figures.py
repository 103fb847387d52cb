"""How sure a classifier's test accuracy is, what it stands beside, and where it comes from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.stats import beta

from gramnet.data.examples import inseparable_blocks
from gramnet.runs.corpus import Corpus
from gramnet.training.label_metrics import label_metrics

BY_GROUP = "test/accuracy_by/"
_BASELINES = {"ngram": "A bag of n-grams", "tag_ngram": "A bag of the tags' n-grams"}


def held_out_figures(
    corpus: Corpus, verdicts: np.ndarray, baselines: dict[str, np.ndarray]
) -> tuple[dict[str, float], list[str]]:
    """The `test/` metrics, and what they come to in words. `baselines` are others' verdicts."""
    labels = np.array([example.label for example in corpus.test])
    metrics, right = label_metrics(verdicts, labels), verdicts == labels
    low, high = accuracy_interval(right, inseparable_blocks(corpus.test))
    metrics |= {"test/accuracy_low": low, "test/accuracy_high": high}
    for baseline, theirs in baselines.items():
        plain = label_metrics(theirs, labels)
        metrics |= {f"test/{baseline}_{key}": plain[f"test/{key}"] for key in ("accuracy", "mcc")}
    groups = defaultdict(list)
    for example, is_right in zip(corpus.test, right, strict=True):
        if example.category is not None:
            groups[example.category].append(is_right)
    metrics |= {BY_GROUP + name: float(np.mean(groups[name])) for name in sorted(groups)}
    return metrics, _in_words(metrics)


def accuracy_interval(right: np.ndarray, blocks: Sequence[Sequence[int]]) -> tuple[float, float]:
    """95%, where the sentences of a block, such as a minimal pair, are no independent trials.

    It is Clopper and Pearson's interval for the number of independent trials that would vary as
    much as the blocks do (Korn and Graubard 1998).
    """
    accuracy, count = right.mean(), len(blocks)
    residuals = np.array([right[block].sum() - accuracy * len(block) for block in blocks])
    variance = np.square(residuals).sum() / len(right) ** 2
    trials = min(accuracy * (1 - accuracy) / variance, len(right)) if variance > 1e-15 else count
    hits, misses = accuracy * trials, (1 - accuracy) * trials
    low = beta.ppf(0.025, hits, misses + 1) if hits else 0.0
    return float(low), float(beta.ppf(0.975, hits + 1, misses) if misses else 1.0)


def _in_words(metrics: dict[str, float]) -> list[str]:
    low, high = metrics["test/accuracy_low"], metrics["test/accuracy_high"]
    majority, notes = metrics["test/majority_accuracy"], []
    if majority >= low and majority < 1:
        verdict = "is below" if high < majority else "can't be told from"
        notes.append(
            f"The test accuracy {verdict} the {majority:.1%} of always giving the commoner label: "
            f"its 95% interval is {low:.1%} to {high:.1%}."
        )
    for baseline, name in _BASELINES.items():
        ours, theirs = metrics["test/mcc"], metrics.get(f"test/{baseline}_mcc", -1)
        if theirs > ours + 0.005:
            notes.append(
                f"{name} does better than the network on this test set: a Matthews correlation of "
                f"{theirs:.2f} against {ours:.2f}."
            )
    return notes
