"""The README's and the manual's own examples, and their links."""

import re
import shlex
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gramnet
from gramnet.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```(python|bash)\n(.*?)^```", page.read_text(encoding="utf-8"))


def run_shell(code):
    """Our commands run in this process, since a new one spends seconds on its imports."""
    for part in re.split(r"(?m)^(gramnet .*)", code.replace("\\\n", "")):
        if part.startswith("gramnet "):
            assert main(shlex.split(part)[1:]) == 0
        else:
            subprocess.run(["bash", "-ec", part], check=True)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__example__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            run_shell(code)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_its_heading(page):
    outside_code = re.sub(r"`[^`\n]*`", "", prose(page))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", outside_code):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_every_public_name_loads_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in gramnet.__all__:
        assert getattr(gramnet, name).__name__ == name and re.search(rf"`{name}\b", manual)


def test_the_notebook_goes_from_sentences_to_a_drawn_automaton(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "first_steps.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    _, verdicts, extraction, automaton = (output.data for output in outputs if "data" in output)
    assert verdicts["text/plain"] == "array([ True, False])"
    assert "<svg" in extraction["text/html"] and "N.pl" in automaton["image/svg+xml"]
    assert not any("Warning" in output.get("text", "") for output in outputs)
    assert not list(tmp_path.iterdir())
