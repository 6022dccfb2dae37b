"""Steers the pyshim profiler from Python. Without the shim, each call does nothing."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from typing import Iterator

__all__ = ["is_recording", "label", "mark", "pause", "paused", "recording", "resume", "set_label"]

# As in pyshim.h.
_CONFSTR = 0x70797331
_PAUSE, _RESUME, _MARK, _LABEL, _IS_RECORDING = range(5)

# The calls are short, so they keep the GIL.
_entry = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)()
with contextlib.suppress(AttributeError, OSError, TypeError):  # a system with no confstr
    ctypes.CDLL(None).confstr(
        _CONFSTR, ctypes.byref(_entry), ctypes.c_size_t(ctypes.sizeof(_entry))
    )

_labels = threading.local()


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.replace("\0", "\\0").encode(errors="backslashreplace")


def _call(request: int, first: str | None = None, second: str | None = None) -> int:
    return int(_entry(request, _encode(first), _encode(second))) if _entry else 0


def is_recording() -> bool:
    """Whether this process is profiled and not paused."""
    return _call(_IS_RECORDING) == 1


def pause() -> None:
    """Stops the sampling of every thread of this process."""
    _call(_PAUSE)


def resume() -> None:
    """Starts the sampling of every thread of this process."""
    _call(_RESUME)


def mark(text: str) -> bool:
    """Puts a named moment on the timeline. False if the text has 1,024 bytes or more."""
    return _call(_MARK, text) == 0


def set_label(key: str, value: object) -> bool:
    """Labels this thread's work from now on; None takes the label off.

    False if the key is empty or the thread's labels would pass 1,024 bytes. That is no exception,
    because a program must not fail only when it is profiled.
    """
    vars(_labels)[key] = value
    return _call(_LABEL, key, None if value is None else str(value)) == 0


@contextlib.contextmanager
def label(**labels: object) -> Iterator[None]:
    """Labels this thread's work inside the block, or inside a decorated function."""
    outer = {key: vars(_labels).get(key) for key in labels}
    try:
        for key, value in labels.items():
            set_label(key, value)
        yield
    finally:
        for key, value in outer.items():
            set_label(key, value)


@contextlib.contextmanager
def _switched(request: int) -> Iterator[None]:
    back = _RESUME if is_recording() else _PAUSE
    _call(request)
    try:
        yield
    finally:
        _call(back)


def paused() -> contextlib._GeneratorContextManager[None]:
    """Leaves the block out of the profile."""
    return _switched(_PAUSE)


def recording() -> contextlib._GeneratorContextManager[None]:
    """Profiles the block, in a run that started with --paused."""
    return _switched(_RESUME)
