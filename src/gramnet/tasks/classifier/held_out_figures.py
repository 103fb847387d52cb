"""How sure a classifier's test accuracy is, what it stands beside, and where it comes from."""

import numpy as np

from gramnet.run.uncertainty import beside_chance, group_metrics, interval_metrics
from gramnet.tasks.classifier.corpus import Corpus
from gramnet.tasks.classifier.label_metrics import label_metrics
from gramnet.text.examples import inseparable_blocks

_BASELINES = {"ngram": "A bag of n-grams", "tag_ngram": "A bag of the tags' n-grams"}


def held_out_figures(
    corpus: Corpus, verdicts: np.ndarray, baselines: dict[str, np.ndarray]
) -> tuple[dict[str, float], list[str]]:
    """The `test/` metrics, and what they come to in words. `baselines` are others' verdicts."""
    labels = np.array([example.label for example in corpus.test])
    metrics, right = label_metrics(verdicts, labels), verdicts == labels
    blocks = inseparable_blocks(corpus.test)
    metrics |= interval_metrics(
        "test/accuracy", [right[b].sum() for b in blocks], [*map(len, blocks)]
    )
    for baseline, theirs in baselines.items():
        plain = label_metrics(theirs, labels)
        metrics |= {f"test/{baseline}_{key}": plain[f"test/{key}"] for key in ("accuracy", "mcc")}
    metrics |= group_metrics("test/accuracy", [each.category for each in corpus.test], right)
    return metrics, _in_words(metrics)


def _in_words(metrics: dict[str, float]) -> list[str]:
    majority = metrics["test/majority_accuracy"]
    notes = beside_chance(metrics, "test/accuracy", majority, "always giving the commoner label")
    for baseline, name in _BASELINES.items():
        ours, theirs = metrics["test/mcc"], metrics.get(f"test/{baseline}_mcc", -1)
        if theirs > ours + 0.005:
            notes.append(
                f"{name} does better than the network on this test set: a Matthews correlation of "
                f"{theirs:.2f} against {ours:.2f}."
            )
    return notes
