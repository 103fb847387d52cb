import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

from gramnet.automata.description import Usage, Worded
from gramnet.automata.machines import Automaton
from gramnet.run.report.automata import machine_blocks
from gramnet.run.report.board import log_pictures
from gramnet.run.report.page import Page
from gramnet.text.encoders import SymbolEncoder

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
TYPE_EACH = """([texts, selector, property]) => texts.map(text => {
  const input = document.getElementById("symbols");
  input.value = text;
  input.dispatchEvent(new Event("input"));
  const shown = [...document.querySelectorAll(selector)].map(element => element[property]);
  return [document.getElementById("verdict").textContent, shown];
})"""


@pytest.fixture(scope="session")
def type_each():
    """For each text: the page's verdict, and a property of the elements that a selector finds."""

    def run(page, texts, selector="#remark", name="textContent"):
        return page.evaluate(TYPE_EACH, [texts, selector, name])

    return run


@pytest.fixture(scope="session")
def random_automaton():
    def make(states, symbols, unknown=None):
        """The last state is a sink."""
        random = np.random.default_rng(0)
        table = random.integers(states, size=(states, symbols))
        table[random.random(table.shape) < 0.1] = table[-1] = states - 1
        accepting = np.arange(states) % 2 == 0
        accepting[-1] = False
        return Automaton(tuple(f"w{n}" for n in range(symbols)), table, accepting, unknown)

    return make


@pytest.fixture(scope="session")
def add_machine():
    def add(page, machine, strings=(), name="automaton", split="words"):
        """The sections that a run's report has for its machine. Returns the page."""
        page = page or Page("A run", {}, {})
        usage, texts = Usage([[Worded(s, s)] for s in strings]), [" ".join(s) for s in strings]
        encoder = SymbolEncoder("symbols", machine.alphabet, machine.unknown, split)
        blocks = machine_blocks(usage.describe(machine), name, texts, encoder, name == "automaton")
        page.section(name, *blocks)
        return page

    return add


@pytest.fixture(scope="session")
def on_the_board():
    """A folder's pictures as TensorBoard gets them: grey images by name, and the notes' names."""

    def log(folder):
        with SummaryWriter(folder) as writer:
            log_pictures(writer, folder)
        events = EventAccumulator(str(folder)).Reload()
        pngs = {tag: events.Images(tag)[0].encoded_image_string for tag in events.Tags()["images"]}
        images = {tag: np.array(Image.open(BytesIO(png)).convert("L")) for tag, png in pngs.items()}
        return images, events.Tags()["tensors"]

    return log


@pytest.fixture(scope="package")
def tab():
    """One for all the tests, since each new one starts a process."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(offline=True, has_touch=True)


@pytest.fixture
def open_report(tab):
    """Opens a folder's report, and fails the test on an error, a dialog or a request."""
    complaints = []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
        "dialog": lambda dialog: (complaints.append(dialog.message), dialog.dismiss()),
        "request": lambda ask: ask.url.endswith("/report.html") or complaints.append(ask.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(media="screen", color_scheme="light")

    def open_folder(folder):
        tab.goto((folder / "report.html").as_uri())
        tab.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done)))")
        return tab

    yield open_folder
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
