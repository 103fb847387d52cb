"""`gramnet classify`: judge sentences with a finished run."""

import argparse
import json
from typing import TYPE_CHECKING

from gramnet.cli.arguments import (
    add_sentence_arguments,
    add_trust_argument,
    given_sentences,
    printing_caveat,
)

if TYPE_CHECKING:
    from gramnet.tasks.classifier.run import Judgement


def run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("gramnet classify", description="Judge sentences.")
    parser.add_argument("run", metavar="RUN", help="a finished run's folder")
    add_sentence_arguments(parser)
    parser.add_argument("--with", dest="using", choices=["network", "automaton"], default="network")
    add_trust_argument(parser)
    arguments = parser.parse_intermixed_args(argv)
    sentences = given_sentences(arguments)

    from gramnet.tasks.classifier.run import Run  # Slow: it brings torch.
    from gramnet.text.examples import given_text

    for place, text in sentences:
        given_text(text, place)  # Refuses it under its file and line.
    texts = [text for _, text in sentences]
    opened = Run._opened(arguments.run, arguments.trust)
    with printing_caveat(opened.caveat, arguments.json):
        judgements = opened.classify(texts, arguments.using)
    for judgement in judgements:
        print(_as_json(judgement) if arguments.json else _for_people(judgement))


def _as_json(judgement: "Judgement") -> str:
    left_out = {key for key in ("doubts", "scores") if not getattr(judgement, key)}
    if judgement.path is None:
        left_out |= {"symbols", "path", "doomed_after", "doomed_word"}
    return json.dumps({key: v for key, v in vars(judgement).items() if key not in left_out})


def _for_people(judgement: "Judgement") -> str:
    return "\n  unfamiliar: ".join([_verdict(judgement), *judgement.doubts])


def _verdict(judgement: "Judgement") -> str:
    label, scores = judgement.label, judgement.scores
    names = {True: "grammatical", False: "ungrammatical", None: "(no label)"}
    verdict = str(label) if scores and label is not None else names[judgement.grammatical]
    sentence = judgement.sentence or "(the empty string)"
    if judgement.path is None or judgement.symbols is None:
        return f"{verdict:13}  {scores[label] if scores else judgement.score:.3f}  {sentence}"
    steps = zip(judgement.symbols, judgement.path[1:], strict=False)
    lines = [f"{verdict:13}  {sentence}", "  path: 0" + "".join(f" -{s}-> {to}" for s, to in steps)]
    if label is None:
        lines.append(f"  {judgement.doomed_word!r} is not in the machine's alphabet")
    elif judgement.doomed_after:
        lines.append(
            f"  acceptance became impossible after word {judgement.doomed_after}, "
            f"{judgement.doomed_word!r}"
        )
    elif judgement.doomed_after == 0:
        lines.append("  this automaton accepts nothing")
    elif judgement.grammatical is False:
        lines.append("  it ends in a state that rejects, but is no dead end")
    return "\n".join(lines)
