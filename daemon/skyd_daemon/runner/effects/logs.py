"""Catches what is logged and warned, and tells the project's own messages from those of its libraries."""

import contextlib
import logging
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

from ..user_code import in_project
from .output import comparable
from .spool import Events

# A message that passes through one of these belongs to the code that called it.
_FRONT_ENDS = ("logging", "structlog", "loguru", "warnings", "_py_warnings", __name__)
_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_REAL_WARN = warnings.warn


def mark_warnings() -> None:
    """Call it before the import. A warning from C has the project's frame on top too, but not this one above it."""
    warnings.warn = _warn


def _warn(message: Any, category: Any = None, stacklevel: int = 1, source: Any = None, **more: Any) -> None:
    _REAL_WARN(message, category, max(stacklevel, 1) + 1, source, **more)


class Logs:
    """Records are formatted, as a handler would, and then go to `events` instead of to the handlers.

    `muted` is whether the project's code has asked about a level that is switched off.
    """

    def __init__(self, root: str, events: Events) -> None:
        self.muted = False
        self._root = root
        self._events = events
        self._is_verbose = False
        _patch("callHandlers", lambda _, record: self._logged(record))
        warnings.showwarning = self._warned
        if "loguru" in sys.modules:
            self._take_over(sys.modules["loguru"].logger)

    def hear_everything(self) -> None:
        """Also repeated and hidden warnings, and questions about levels. That is too slow for a timing."""
        raising = [each for each in warnings.filters if each[0] == "error"]
        warnings.resetwarnings()
        warnings.filters.extend(raising)  # type: ignore[attr-defined]
        warnings.simplefilter("always", append=True)
        is_enabled_for, effective_level = logging.Logger.isEnabledFor, logging.Logger.getEffectiveLevel

        def enabled(logger: logging.Logger, level: int) -> bool:
            return is_enabled_for(logger, level) or self._ask_for_more()

        def effective(logger: logging.Logger) -> int:
            level = effective_level(logger)
            is_direct = sys._getframe(1).f_globals is not vars(logging)
            return 1 if is_direct and self._ask_for_more() else level

        _patch("isEnabledFor", enabled)
        _patch("getEffectiveLevel", effective)

    @contextlib.contextmanager
    def verbose(self) -> Iterator[None]:
        """Every level is on meanwhile, for the project's own code."""
        self._is_verbose = True
        try:
            yield
        finally:
            self._is_verbose = False

    def _ask_for_more(self) -> bool:
        """A level is off. Returns whether to say that it is on."""
        if not self._is_ours(_caller()):
            return False
        self.muted |= not self._is_verbose
        return self._is_verbose

    def _take_over(self, loguru: Any) -> None:
        """Its own format holds the line number, which a rewrite changes."""
        loguru.remove()
        loguru.add(self._logged_by_loguru, level=0, format="{message}")

    def _logged_by_loguru(self, message: Any) -> None:
        record = message.record
        fields = {"name": record["name"], "levelname": record["level"].name, "levelno": record["level"].no}
        told = {"msg": record["message"], "exc_info": record["exception"]}
        self._logged(logging.makeLogRecord({**record["extra"], **fields, **told}))

    def _logged(self, record: logging.LogRecord) -> None:
        if self._is_ours(_caller()):
            self._events.add("logged", [record.name, record.levelname, comparable(_text(record))])
        elif record.levelno >= logging.WARNING:
            self._events.add("library warning", f"{record.name}: {_text(record)}")

    def _warned(self, message: Warning | str, category: type[Warning], filename: str, *_: Any, **__: Any) -> None:
        frame: Any = sys._getframe(1)
        while frame and frame.f_code is not _warn.__code__ and _is_front_end(frame):
            frame = frame.f_back
        if frame and frame.f_code is _warn.__code__ and self._is_ours(frame.f_back):
            place = "" if in_project(filename, self._root) else " (at the caller's line)"
            self._events.add("warned", [category.__name__, comparable(str(message)) + place])
        else:
            self._events.add("library warning", f"{category.__name__}: {message}")

    def _is_ours(self, frame: types.FrameType | None) -> bool:
        return frame is not None and in_project(frame.f_code.co_filename, self._root)


def _patch(name: str, method: Any) -> None:
    setattr(logging.Logger, name, method)


def _caller() -> types.FrameType | None:
    frame: types.FrameType | None = sys._getframe(1)
    while frame and _is_front_end(frame):
        frame = frame.f_back
    return frame


def _is_front_end(frame: types.FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return module in _FRONT_ENDS or module.partition(".")[0] in _FRONT_ENDS


def _text(record: logging.LogRecord) -> str:
    try:
        text = record.getMessage()
        if extra := {key: value for key, value in sorted(vars(record).items()) if key not in _USUAL_FIELDS}:
            text += f" {extra}"
    except Exception as error:  # noqa: BLE001 - a handler would report it and go on
        text = f"a message that cannot be formatted ({type(error).__name__})"
    if record.exc_info and record.exc_info[0]:
        text += f" (with the traceback of a {record.exc_info[0].__name__})"
    if record.stack_info:
        text += " (with the stack)"
    return text
