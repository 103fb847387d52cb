"""Compiling CPU kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiply-adds let loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}


class _DisposableCache(FunctionCache):
    """Numba's cache only saves time, so one that is damaged or can't be written stops nothing."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may still be damaged.
            super().save_overload(sig, data)


class _InterruptibleKernel(CPUDispatcher):
    """Numba runs Python code to return an array. If Ctrl-C was pressed while the kernel ran, it is
    raised there, and Numba wraps it in a SystemError. This raises what the signal's handler did.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def kernel(function: Function) -> Function:
    """Compile with Numba on first use, and keep the machine code between runs."""
    compiled = numba.njit(**_OPTIONS)(function)
    if isinstance(compiled, CPUDispatcher):  # NUMBA_DISABLE_JIT gives the function back.
        compiled.__class__ = _InterruptibleKernel
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        compiled._cache = _DisposableCache(function)  # What `cache=True` does with Numba's class.
    return cast(Function, compiled)
