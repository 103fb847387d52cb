"""`experiment=selman1985`: the annealing experiment of sections 3 and 4."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from gramnet.files import write_text
from gramnet.parser.results import Parse
from gramnet.run.terminal import print_summary
from gramnet.sections import Section, Text, checked
from gramnet.tasks.parse.experiment import ParserRunSettings, finish_parser_run
from gramnet.tasks.parse.paper_weights import PaperNetwork, PaperWeights
from gramnet.tasks.parse.selman_report import HEADER, beside_the_paper, write_selman_report


class SelmanSection(Section):
    sentence: Text
    groups: list[list[str]] | None
    temperatures: list[PositiveFloat] = Field(min_length=1)
    sweeps: int = Field(ge=1)
    inhibition: float
    binder_threshold: float
    zero_threshold: int | None


class SelmanSettings(ParserRunSettings):
    selman: SelmanSection


def run(config: dict[str, Any], folder: Path) -> float:
    settings = checked(SelmanSettings, config)
    selman = settings.selman
    words = selman.sentence.split()
    weights = PaperWeights(selman.inhibition, selman.binder_threshold, selman.zero_threshold)
    network = PaperNetwork(words, selman.groups, weights)
    rng, device = np.random.default_rng(settings.seed), settings.sampler_device()
    started = time.perf_counter()
    annealing = network.anneal(selman.temperatures, selman.sweeps, rng, device)
    seconds = time.perf_counter() - started
    tree = network.tree(annealing.outputs[-1])
    energy = float(annealing.energies[-1])
    metrics = {
        "parse/parsed": float(tree is not None),
        "network/units": len(network.names),
        "anneal/final_energy": energy,
        "time/parse_s": seconds,
    }
    if annealing.freezing_point is not None:
        metrics["anneal/freezing_point"] = annealing.freezing_point

    parse = Parse(selman.sentence, "parsed" if tree else "not_found", tree, energy, seconds)
    write_text(folder / "parses.jsonl", parse.to_json() + "\n")
    results = beside_the_paper(parse, network, annealing, selman.model_dump())
    if settings.report:
        values = settings.model_dump()
        write_selman_report(folder, parse, network, annealing, results, metrics, values)
    finish_parser_run(folder, settings, metrics, annealing)
    remark = "One seed. The network is reconstructed from the paper's text."
    print_summary(HEADER, results, folder, str(tree) if tree else None, remark)
    return metrics["parse/parsed"]
