import ctypes

import numba
import numpy as np
import pytest

from gramnet.kernels import kernel


def doubled(number):
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(doubled)(2) == 4
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert kernel(doubled)(3) == 6
    again = kernel(doubled)
    assert again(4) == 8
    assert sum(again.stats.cache_hits.values()) == 1


def one_array(interrupt, values):
    interrupt()
    return values


def two_arrays(interrupt, values):
    interrupt()
    return values, values[1:]


@pytest.mark.parametrize("function", [one_array, two_arrays])
def test_ctrl_c_during_a_kernel_is_a_keyboard_interrupt(function):
    press_ctrl_c = ctypes.CFUNCTYPE(None)(("PyErr_SetInterrupt", ctypes.pythonapi))
    with pytest.raises(KeyboardInterrupt):
        kernel(function)(press_ctrl_c, np.zeros(2))
