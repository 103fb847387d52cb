"""How well verdicts match labels."""

import warnings

import numpy as np
from sklearn import metrics


def balanced_accuracy(verdicts: np.ndarray, labels: np.ndarray) -> float:
    """The mean accuracy on the labels that occur."""
    return float(metrics.recall_score(labels, verdicts, labels=np.unique(labels), average="macro"))


def label_metrics(verdicts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The `test/` figures. The accuracy on a label that the test set lacks is left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The run itself says when a test set has one label.
        correlation = metrics.matthews_corrcoef(labels, verdicts)
    recalls = {
        f"test/{name}_accuracy": float(metrics.recall_score(labels, verdicts, pos_label=label))
        for label, name in ((True, "grammatical"), (False, "ungrammatical"))
        if label in labels
    }
    return {
        "test/accuracy": float(metrics.accuracy_score(labels, verdicts)),
        "test/majority_accuracy": float(np.bincount(labels).max() / len(labels)),
        "test/balanced_accuracy": balanced_accuracy(verdicts, labels),
        "test/mcc": float(correlation),
        **recalls,
    }
