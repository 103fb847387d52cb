"""What a language model keeps in its run's folder: its sentences and its encoder."""

from dataclasses import asdict

from pydantic import TypeAdapter

from gramnet.run.folder import RunFolder
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.tasks.language_model.texts import Texts
from gramnet.text.symbols import SymbolEncoder


def store_texts(
    folder: RunFolder, settings: LanguageSettings, encoder: SymbolEncoder, texts: Texts
) -> None:
    data = {name: value for name, value in vars(texts).items() if name != "readings"}
    folder.begin(settings, asdict(encoder), data)


def stored_texts(folder: RunFolder) -> tuple[Texts, SymbolEncoder]:
    with folder.description() as run:
        encoder = TypeAdapter(SymbolEncoder).validate_python(run["encoder"])
    with folder.reading("data.json") as data:
        return TypeAdapter(Texts).validate_python(data), encoder
