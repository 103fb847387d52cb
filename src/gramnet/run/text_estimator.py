"""What `Classifier` and `LanguageModel` share: sentences as input, and an automaton as output."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gramnet.errors import InputError
from gramnet.run.estimator import Estimator
from gramnet.run.folder import RunFolder
from gramnet.sections import checked
from gramnet.text.given_text import given_text, given_texts


class TextEstimator(Estimator):
    automaton_: Any  # the latest that was extracted or loaded, or None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _texts(self, sentences: Any) -> list[str]:
        return given_texts(sentences, self._fitted_data.settings.data.by_characters)

    def _text(self, sentence: Any) -> str:
        return given_text(sentence, "the sentence", self._fitted_data.settings.data.by_characters)

    def _data_to_extract_on(self, **keywords: Any) -> Any:
        """The data, under settings that record this extraction: the recipe's, with the keywords."""
        data = self._fitted_data
        latest = data.settings.extract
        if unknown := keywords.keys() - latest.keywords:
            raise InputError(f"extract has no option {min(unknown)}")
        kind = type(latest)
        defaults = checked(kind, self._recipe_values()["extract"]).keywords
        extract = checked(kind, latest.model_dump() | defaults | keywords | {"enabled": True})
        return replace(data, settings=data.settings.model_copy(update={"extract": extract}))

    def _stored_automaton(self, path: Path) -> Any:
        raise NotImplementedError

    def _take_results(self, folder: RunFolder) -> None:
        super()._take_results(folder)
        if "automaton/states" in self.metrics_:
            self.automaton_ = self._stored_automaton(folder.automaton)
