"""How sure a classifier's test accuracy is, what it stands beside, and where it comes from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.stats import beta
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from gramnet.data.examples import Example, inseparable_blocks
from gramnet.runs.corpus import Corpus
from gramnet.training.label_metrics import balanced_accuracy, label_metrics

BY_GROUP = "test/accuracy_by/"
_MOST_SENTENCES = 20_000  # that the n-grams are fitted to
_STRENGTHS = (1.0, 0.1, 10.0)  # scikit-learn's C; without validation data, the first


def held_out_figures(
    corpus: Corpus, verdicts: np.ndarray, by_characters: bool
) -> tuple[dict[str, float], list[str]]:
    """The `test/` metrics, and what they come to in words."""
    labels = np.array([example.label for example in corpus.test])
    metrics, right = label_metrics(verdicts, labels), verdicts == labels
    low, high = accuracy_interval(right, inseparable_blocks(corpus.test))
    metrics |= {"test/accuracy_low": low, "test/accuracy_high": high}
    plain = label_metrics(ngram_verdicts(corpus, by_characters), labels)
    metrics |= {f"test/ngram_{name}": plain[f"test/{name}"] for name in ("accuracy", "mcc")}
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


def ngram_verdicts(corpus: Corpus, by_characters: bool) -> np.ndarray:
    """Of a logistic regression on which sequences of one to three words a sentence holds."""

    def tokens(text: str) -> list[str]:
        return ["", *("".join(text.split()) if by_characters else text.split()), ""]

    def table(examples: Sequence[Example]) -> tuple[list[str], np.ndarray]:
        return [e.text for e in examples], np.array([e.label for e in examples])

    order = np.random.default_rng(0).permutation(len(corpus.train))[:_MOST_SENTENCES]
    (texts, labels), (held_texts, held_labels) = map(
        table, ([corpus.train[index] for index in order], corpus.validation)
    )
    if labels.all() or not labels.any():
        return np.full(len(corpus.test), labels[0])
    bag = CountVectorizer(
        tokenizer=tokens, token_pattern=None, lowercase=False, ngram_range=(1, 3), binary=True
    )
    counts, options = bag.fit_transform(texts), {"class_weight": "balanced", "random_state": 0}
    models = [
        LogisticRegression(C=strength, solver="liblinear", **options).fit(counts, labels)
        for strength in _STRENGTHS[: None if held_texts else 1]
    ]
    if held_texts:
        held = bag.transform(held_texts)
        models.sort(key=lambda model: -balanced_accuracy(model.predict(held), held_labels))
    return models[0].predict(bag.transform(table(corpus.test)[0]))


def _in_words(metrics: dict[str, float]) -> list[str]:
    low, high = metrics["test/accuracy_low"], metrics["test/accuracy_high"]
    majority, notes = metrics["test/majority_accuracy"], []
    if majority >= low and majority < 1:
        verdict = "is below" if high < majority else "can't be told from"
        notes.append(
            f"The test accuracy {verdict} the {majority:.1%} of always giving the commoner label: "
            f"its 95% interval is {low:.1%} to {high:.1%}."
        )
    ours, theirs = metrics["test/mcc"], metrics["test/ngram_mcc"]
    if theirs > ours + 0.005:
        notes.append(
            f"A bag of n-grams does better than the network on this test set: a Matthews "
            f"correlation of {theirs:.2f} against {ours:.2f}."
        )
    return notes
