"""`gramnet score`: how likely a language model finds sentences."""

import argparse
import json

from gramnet.cli.arguments import (
    add_sentence_arguments,
    add_trust_argument,
    given_sentences,
    printing_caveat,
)


def run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "gramnet score",
        description="Give each sentence's natural log probability, and each word's surprisal: "
        "minus its natural log probability.",
    )
    parser.add_argument("run", metavar="RUN", help="the folder of a finished language_model run")
    add_sentence_arguments(parser)
    parser.add_argument("--with", dest="using", choices=["network", "automaton"], default="network")
    add_trust_argument(parser)
    arguments = parser.parse_intermixed_args(argv)
    sentences = given_sentences(arguments)

    from gramnet.tasks.language_model.estimator import LanguageModel  # Slow: it brings torch.
    from gramnet.text.sentences import given_text

    texts = [given_text(text, place) for place, text in sentences]
    model = LanguageModel.load(arguments.run, trust=arguments.trust)
    with printing_caveat(model.caveat, arguments.json):
        scored = model.surprisals(texts, arguments.using)
    for (_, sentence), text, steps, symbols in zip(
        sentences, texts, scored, model._symbols(texts), strict=True
    ):
        words, surprisals = [word for word, _ in steps[:-1]], [value for _, value in steps]
        if arguments.json:
            fields = {"sentence": sentence, "log_probability": -sum(surprisals)}
            print(
                json.dumps(fields | {"words": words, "symbols": symbols, "surprisals": surprisals})
            )
            continue
        print(f"{-sum(surprisals):.2f}  {text or '(the empty string)'}")
        names = [w if w == s else f"{w} (as {s})" for w, s in zip(words, symbols, strict=True)]
        for name, value in zip([*names, "(the end)"], surprisals, strict=True):
            print(f"  {value:6.2f}  {name}")
