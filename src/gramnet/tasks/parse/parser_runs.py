"""What the two parser experiments share."""

from pathlib import Path

from matplotlib.figure import Figure

from gramnet.parser.single_units.schedules import Annealing
from gramnet.run.finishing import finish_run
from gramnet.run.settings import RunSettings
from gramnet.run.tensorboard import writing_board


class ParserRunSettings(RunSettings):
    # Nothing is trained, so there is nothing to take from another run.
    from_run: None
    resume: None

    def sampler_device(self) -> str | None:
        """None is the compiled CPU kernel, which needs no batch to be quick."""
        is_tensor_run = self.backend == "torch" or self.device == "cuda"
        return str(self.torch_device()) if is_tensor_run else None


def finish_parser_run(
    folder: Path,
    settings: ParserRunSettings,
    metrics: dict[str, float],
    figures: dict[str, Figure],
    annealing: Annealing | None,
) -> None:
    with writing_board(folder) as board:
        stages = zip(annealing.temperatures, annealing.energies, strict=True) if annealing else ()
        for step, (temperature, energy) in enumerate(stages):
            board.log_metrics({"anneal/temperature": temperature, "anneal/energy": energy}, step)
        finish_run(board, settings, metrics, figures)
