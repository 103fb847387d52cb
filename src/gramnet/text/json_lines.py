"""Sentences in JSON Lines, or in one JSON array."""

import json
import re
from collections import Counter

from gramnet.text.columns import Columns, Layout
from gramnet.text.fields import Found, RowError, quoted

_START = re.compile(r'\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:')


def is_json(text: str, name: str) -> bool:
    return name.lower().endswith((".jsonl", ".ndjson", ".json")) or bool(_START.match(text))


def read_json(text: str, columns: Columns) -> Found:
    """Read JSON Lines, or one array of the same objects."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    between = re.compile(r"[\s,\ufeff]*")
    array = re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL)
    position, end = array.span(1) if array else (0, len(text))
    layouts: dict[tuple[str, ...], Layout] = {}
    examples = []
    forms: dict[str, Layout] = {}
    number, start = 1, 0
    while (gap := between.match(text, position)) and gap.end() < end:
        number += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            record, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise RowError(number, f"not valid JSON: {getattr(error, 'msg', error)}") from error
        if not isinstance(record, dict):
            raise RowError(number, 'expected an object such as {"sentence": "...", "label": 1}')
        names = tuple(record)
        if names not in layouts:
            if (layout := columns.find(names, number)) is None:
                raise columns.missing(names, number)
            layouts[names] = layout
            forms[layout.described([quoted(name) for name in names])] = layout
            if len({other.other is None for other in forms.values()}) > 1:
                raise RowError(number, "some objects have a label and some have none")
        examples += layouts[names].examples(list(record.values()), number)
    for layout in forms.values():
        layout.check(examples, 1)
    form = f"{'a JSON array' if array else 'JSON Lines'} ({'; or '.join(forms)})"
    return Found(examples, form, all(layout.other is not None for layout in forms.values()))


def _without_repeats(members: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(members)
    if len(record) < len(members):
        name = Counter(name for name, _ in members).most_common(1)[0][0]
        raise ValueError(f"an object holds {quoted(name)} twice")
    return record
