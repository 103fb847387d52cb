"""What the two parser experiments share."""

from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.figure import Figure

from gramnet.runs.settings import RunSettings
from gramnet.sampling.schedules import Annealing


class ParserRunSettings(RunSettings):
    # Nothing is trained, so there is nothing to take from another run.
    from_run: None
    resume: None

    def sampler_device(self) -> str | None:
        """None is the compiled CPU kernel, which needs no batch to be quick."""
        is_tensor_run = self.backend == "torch" or self.device == "cuda"
        return str(self.torch_device()) if is_tensor_run else None


def log_annealing(board: TensorBoardLogger, annealing: Annealing) -> None:
    stages = zip(annealing.temperatures.tolist(), annealing.energies.tolist(), strict=True)
    for step, (temperature, energy) in enumerate(stages):
        board.log_metrics({"anneal/temperature": temperature, "anneal/energy": energy}, step)


def log_figures(board: TensorBoardLogger, figures: dict[str, Figure]) -> None:
    for name, figure in figures.items():
        board.experiment.add_figure(name, figure, close=False)
