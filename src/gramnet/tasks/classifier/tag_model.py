"""A network over a language model's vectors, seen as a judge of the symbols of `sentences`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from gramnet.nn.network import Network
from gramnet.tasks.classifier.data import (
    ClassifierData,
    Encoded,
    automatons_encoder,
    network_chances,
)
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.text.encoders import Encoding, SymbolEncoder

_UNKNOWN_WORD = "thing"


@dataclass(frozen=True)
class TagModel:
    """A string of tags that the corpus has gets the network's verdict on its real sentences.

    Any other is first spelled out, with each tag's commonest word.
    """

    network: Network
    encoder: PretrainedEncoder
    encoder_of_tags: SymbolEncoder
    train: list[Encoding]
    validation: list[Encoding]
    answers: dict[Encoding, int]
    words: dict[str, str]
    ending: str

    @classmethod
    def of(cls, network: Network, encoder: PretrainedEncoder, data: ClassifierData) -> "TagModel":
        reader = automatons_encoder(encoder)
        assert isinstance(reader, SymbolEncoder)
        votes: dict[Encoding, Counter[int]] = defaultdict(Counter)
        words: dict[str, Counter[str]] = defaultdict(Counter)
        parts = []
        for part in (data.train, data.validation):  # as trained on, so their vectors are at hand
            texts = [text for (text,) in part.encodings]
            parts.append(Encoded.of_texts(texts, reader).encodings)
            verdicts = network_chances(network, encoder, part.encodings).argmax(1).tolist()
            for text, string, verdict in zip(texts, parts[-1], verdicts, strict=True):
                votes[string][verdict] += 1
                for symbol, word in zip(string, reader.words(text), strict=True):
                    is_capitalised = symbol.startswith("NAME") or word == "i"
                    words[symbol][word.capitalize() if is_capitalised else word] += 1
        stops = sum(example.text.endswith(".") for example in data.corpus.train)
        return cls(
            network,
            encoder,
            reader.fitted(parts[0] + parts[1]),
            parts[0],
            parts[1],
            {string: max(sorted(own), key=own.__getitem__) for string, own in votes.items()},
            {symbol: counts.most_common(1)[0][0] for symbol, counts in words.items()},
            "." * (2 * stops > len(data.corpus.train)),
        )

    def __call__(self, strings: list[Encoding]) -> list[int]:
        new = [string for string in dict.fromkeys(strings) if string not in self.answers]
        encoded = Encoded.of_texts(list(map(self.spelled, new)), self.encoder)
        uncached = replace(self.encoder, cache=None)  # These are asked only once.
        verdicts = network_chances(self.network, uncached, encoded.encodings).argmax(1)
        # Kept, since rounding in another batch could turn a close verdict.
        self.answers.update(zip(new, verdicts.tolist(), strict=True))
        return [self.answers[string] for string in strings]

    def spelled(self, string: Encoding) -> str:
        words = (self.words.get(symbol, _UNKNOWN_WORD) for symbol in string)
        text = "".join(w if w.startswith(("'", ",", "n't")) else f" {w}" for w in words).strip()
        return text[:1].upper() + text[1:] + self.ending
