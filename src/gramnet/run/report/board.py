"""A run in TensorBoard: its figures, its settings, and the report's pictures."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
import resvg_py
import yaml
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from gramnet.files import write_text
from gramnet.run.settings import RunSettings
from gramnet.sections import dotted
from gramnet.viz.pictures import size_of

_DPI = 96
_MOST_PIXELS = 1_500_000  # A larger picture is drawn at a lower resolution, to save time.
_LEGIBLE_DPI = 50  # Below it no text can be read, so the picture is only an outline, half as wide.
# These come with matplotlib, so every machine has them.
_OWN_FONTS = [*map(str, sorted(Path(matplotlib.get_data_path()).glob("fonts/ttf/DejaVuSans*.ttf")))]


@contextmanager
def writing_board(folder: Path) -> Iterator[TensorBoardLogger]:
    # Lightning takes SLURM_PROCID for this process's rank, and only rank 0 writes.
    rank, rank_zero_only.rank = rank_zero_only.rank, 0  # type: ignore[attr-defined]
    # Its placeholder metric would hide the real ones in the HParams tab.
    board = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)
    try:
        yield board
    finally:
        board.experiment.close()
        rank_zero_only.rank = rank  # type: ignore[attr-defined]


def finish_run(
    board: TensorBoardLogger,
    settings: RunSettings,
    metrics: dict[str, float],
    step: int = 0,
) -> None:
    """Log the results after any curves' last `step`. `metrics.json` then marks the run finished."""
    folder, values = Path(board.log_dir), settings.model_dump(mode="json")
    log_pictures(board.experiment, folder, step)
    board.log_metrics(metrics, step)
    _log_settings(board, values, metrics)
    board.experiment.flush()
    write_text(folder / "hparams.yaml", yaml.safe_dump(values, sort_keys=False))
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _log_settings(
    board: TensorBoardLogger, settings: Mapping[str, Any], metrics: dict[str, float]
) -> None:
    """Give the run its row in the HParams tab."""
    in_use = {
        key.replace(".", "/"): str(value) if isinstance(value, list) else value
        for key, value in dotted(settings).items()
        if value not in (None, "")
    }
    # The first summary would fix the tab's columns for all runs. Without, it shows their union.
    for summary in hparams(in_use, metrics)[1:]:
        board.experiment.file_writer.add_summary(summary)


def log_pictures(writer: SummaryWriter, folder: Path, step: int = 0) -> None:
    """Log each `figures/NAME.svg` of the run's folder as the image NAME. It must be a PNG.

    Its text is drawn with this machine's fonts. If they lack one of its characters, a note in the
    Text tab says so, in place of a picture full of empty boxes.
    """
    for path in sorted(folder.glob("figures/*.svg")):
        svg = path.read_text(encoding="utf-8")
        if missing := _without_a_font("".join(re.findall(r"<text\b[^>]*>([^<]*)", svg))):
            note = (
                f"The machine that ran this has no font for {min(missing)}, so the picture is not "
                f"shown here. Open `figures/{path.name}` or `report.html`."
            )
            writer.add_text(path.stem, note, step)
            continue
        width, height = size_of(svg)
        dpi = min(_DPI, 72 * (_MOST_PIXELS / width / height) ** 0.5)
        if dpi < _LEGIBLE_DPI:
            svg, dpi = re.sub(r"<(text|rect)\b[^>]*?(/>|>[^<]*</text>)", "", svg), dpi / 2
        png = resvg_py.svg_to_bytes(svg, background="white", dpi=dpi, font_files=_OWN_FONTS)
        image = Summary.Image(
            width=round(width * dpi / 72), height=round(height * dpi / 72), encoded_image_string=png
        )
        summary = Summary(value=[Summary.Value(tag=path.stem, image=image)])
        writer._get_file_writer().add_summary(summary, step)


def _without_a_font(text: str) -> set[str]:
    """The visible characters that no installed font has."""
    missing = {letter for letter in text if not letter.isascii() and letter.isprintable()}
    for find_fonts in (_OWN_FONTS.copy, findSystemFonts):  # The second is slow, and seldom needed.
        for path in find_fonts() if missing else ():
            with suppress(RuntimeError, OSError):  # a damaged font
                font = FT2Font(path)
                missing = {letter for letter in missing if not font.get_char_index(ord(letter))}
    return missing
