"""`experiment=parse`: the parser over many sentences, so that its settings can be swept."""

import statistics
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from gramnet.errors import InputError
from gramnet.experiments.parser_runs import ParserRunSettings, log_annealing, log_figures
from gramnet.experiments.settings import Section, checked
from gramnet.files import read_text, write_text
from gramnet.grammar.random_sentences import StringDrawer
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar
from gramnet.parsing.outcome import rough
from gramnet.parsing.paper_weights import GRAMMAR_6
from gramnet.parsing.parser import MAX_WORDS, Parser, sentence_words
from gramnet.parsing.results import Parse
from gramnet.report.parser_pages import write_parse_report
from gramnet.runs.tensorboard import open_board, publish_metrics
from gramnet.sampling.search import Sampling

_SHOWN = 3  # sentences with a tree, and as many without, that the report draws


class ParserSection(Section):
    grammar: str | None
    sentences: str | None
    count: int = Field(ge=1, le=1_000_000)
    length: int = Field(ge=1, le=MAX_WORDS)
    prune: bool
    marginals: bool
    method: Literal["tempering", "annealing"]
    sweeps: int = Field(ge=1)
    tolerance: float = Field(gt=0, lt=1)


class Settings(ParserRunSettings):
    parser: ParserSection


def run(config: dict[str, Any], folder: Path) -> float:
    settings = checked(Settings, config)
    section, seed = settings.parser, settings.seed
    grammar = read_grammar(section.grammar) if section.grammar else grammar_from_text(GRAMMAR_6)
    sentences = _sentences(section, grammar, seed)
    sampling = Sampling(
        section.method, section.sweeps, section.tolerance, settings.sampler_device()
    )
    parser = Parser(grammar, section.prune, sampling)
    parses = list(parser.parse_all(sentences, marginals=section.marginals, seed=seed))
    write_text(folder / "parses.jsonl", "".join(parse.to_json() + "\n" for parse in parses))
    metrics = _metrics(parses)

    shown = [parse for parse in parses if parse.tree][:_SHOWN]
    if not section.marginals:  # The pictures must not cost more than the run.
        sketcher = Parser(grammar, section.prune, rough(sampling))
        sketches = sketcher.parse_all([p.sentence for p in shown], marginals=True, seed=seed)
        shown = [new if new.tree else old for old, new in zip(shown, sketches, strict=True)]
    failures = [
        (parse, parser.fragments(parse.sentence, seed=seed))
        for parse in [parse for parse in parses if not parse.tree][:_SHOWN]
    ]
    board = open_board(folder)
    annealing = parser.anneal(shown[0].sentence, seed=seed) if shown else None
    if annealing:
        log_annealing(board, annealing)
    figures = write_parse_report(
        folder, parses, shown, failures, annealing, metrics, settings.model_dump()
    )
    log_figures(board, figures)
    publish_metrics(board, settings, metrics)
    parsed = sum(parse.tree is not None for parse in parses)
    print(f"{parsed} of {len(parses)} sentences parsed\n{folder / 'report.html'}")
    return metrics["parse/parsed"]


def _sentences(section: ParserSection, grammar: Grammar, seed: int) -> list[str]:
    if section.sentences is None:
        drawer, rng = StringDrawer(grammar, section.length), np.random.default_rng(seed)
        if section.length not in drawer.lengths:
            raise InputError(
                f"parser.length={section.length}: the grammar has no sentence of that length; "
                "choose another, or give parser.sentences"
            )
        return [" ".join(drawer.draw(section.length, rng)) for _ in range(section.count)]
    lines = [line.strip() for line in read_text(section.sentences).split("\n")]
    for number, line in enumerate(lines, 1):
        try:
            sentence_words(line)
        except InputError as error:
            raise InputError(f"{section.sentences}, line {number}: {error}") from error
    if not any(lines):
        raise InputError(f"{section.sentences}: no sentences")
    return [line for line in lines if line]


def _metrics(parses: list[Parse]) -> dict[str, float]:
    metrics = {
        f"parse/{status}": statistics.fmean(parse.status == status for parse in parses)
        for status in ("parsed", "not_found", "impossible")
    }
    metrics["parse/sentences"] = len(parses)
    if energies := [parse.energy for parse in parses if parse.energy is not None]:
        metrics["parse/mean_energy"] = statistics.fmean(energies)
    if errors := [marginal.error for parse in parses for marginal in parse.marginals or ()]:
        metrics["parse/largest_error"] = max(errors)
    metrics["time/parse_s"] = sum(parse.seconds for parse in parses)
    return metrics
