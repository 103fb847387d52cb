"""These names live in `runs.settings`."""

from gramnet.runs.settings import RunSettings, Section, checked

__all__ = ["RunSettings", "Section", "checked"]
