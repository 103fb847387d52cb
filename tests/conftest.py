import json
import multiprocessing
import os
import runpy
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import torch
from hydra._internal.hydra import Hydra
from hypothesis import settings
from torch.utils._python_dispatch import TorchDispatchMode

from gramnet.cli import main
from gramnet.text.toy_corpora import standin

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")

# The tests run in two processes, on tensors too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(1)
STARTUP = Path(__file__).parent / "startup"
runpy.run_path(STARTUP / "sitecustomize.py")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(STARTUP)]))
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout, in ../shared/data")
    return folder


class NoHostSync(TorchDispatchMode):
    """Fails on any operation for which the host would have to wait for a GPU.

    These read a value, size their result by values, or bring Python data to the device.
    `.tolist()`, `.numpy()` and `.cpu()` dispatch nothing on a CPU: the fixture forbids them.
    """

    WAITING = frozenset({"lift_fresh", "_linalg_check_errors"})
    INDEXING = frozenset({"index", "index_put", "index_put_"})

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name in self.INDEXING:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            by_value = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            waits = name in self.WAITING or not by_value.isdisjoint(operation.tags)
        assert not waits, f"{operation} synchronises the host with the device"
        return operation(*args, **(kwargs or {}))


@pytest.fixture
def no_host_sync():
    """`with no_host_sync(): ...` fails if the block would make the host wait for a GPU."""

    @contextmanager
    def watching():
        refusal = mock.Mock(side_effect=AssertionError("a copy synchronises the host"))
        copies = dict.fromkeys(["tolist", "numpy", "cpu"], refusal)
        with mock.patch.multiple(torch.Tensor, **copies), NoHostSync():
            yield

    return watching


USUAL = {"device": "cpu", "report": "false"}


def command(*arguments):
    """Hydra would compose the config twice, once only to see whether that asks for a sweep."""
    with mock.patch.object(Hydra, "get_mode", return_value=None):
        return main([*map(str, arguments)])


@pytest.fixture(scope="session")
def train():
    """Run `gramnet train` in this process, and return the metrics."""

    def run(folder, *overrides):
        given = {override.partition("=")[0] for override in overrides}
        usual = [f"{key}={value}" for key, value in USUAL.items() if key not in given]
        assert command("train", *overrides, *usual, f"hydra.run.dir={folder}") == 0
        return json.loads((folder / "metrics.json").read_text())

    return run


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must fail, and return its one line."""

    def run(*arguments):
        capsys.readouterr()
        has_folder = arguments[0] != "train" or any("hydra.run.dir" in a for a in arguments)
        folder = [] if has_folder else [f"hydra.run.dir={tmp_path / 'refused'}"]
        assert command(*arguments, *folder) == 2
        assert not (tmp_path / "refused" / "checkpoints").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture(scope="session")
def start_training():
    """Start `train.py` in a process of its own. A forked one has made its imports already."""

    def script(overrides, output):
        if output is not None:
            sys.stdout = os.fdopen(output, "w")
        sys.argv = ["train.py", *overrides]
        runpy.run_path(str(Path(__file__).parents[1] / "train.py"), run_name="__main__")

    def start(*overrides, output=None):
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=script, args=(overrides, output), daemon=True)).start()
        return process

    return start


@pytest.fixture(scope="session")
def few_sentences(tmp_path_factory):
    """The override for an eighth of the stand-in corpus, to train on a sentence at a time."""
    path = tmp_path_factory.mktemp("few") / "few.tsv"
    path.write_text("".join(f"{e.text}\t{int(e.label)}\n" for e in standin()[0][::8]))
    return f"data.train={path}"


@pytest.fixture(scope="session")
def timeless():
    return lambda metrics: {k: v for k, v in metrics.items() if not k.startswith("time/")}
