"""Catches log records and warnings, and tells the project's own from those of its libraries."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..user_code import in_project
from .output import comparable
from .spool import EventKind, Events

# A message that passes through one of these modules belongs to the code that called the module.
_LOGGING_MODULES = ("logging", "structlog", "loguru", "warnings", "_py_warnings", __name__)
_STANDARD_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_LOWEST_LEVEL = 1
_REAL_WARN = warnings.warn


def mark_warnings() -> None:
    """Wrap `warnings.warn`, so that the stack shows who called it. Call this before the project is imported.

    Without the wrapper's frame, a warning from a library's C code would look like one from the project, since both
    have the project's frame on top.
    """
    warnings.warn = _warn


def _warn(message: Any, category: Any = None, stacklevel: int = 1, source: Any = None, **options: Any) -> None:
    _REAL_WARN(message, category, max(stacklevel, 1) + 1, source, **options)


class Logs:
    """Diverts log records and warnings to `events`. A record is formatted as a handler would format it."""

    def __init__(self, root: str, events: Events) -> None:
        self.muted = False
        """Whether the project's code has asked about a log level that is switched off."""
        self._root = root
        self._events = events
        self._is_verbose = False
        _patch_logger("callHandlers", lambda _logger, record: self._on_record(record))
        warnings.showwarning = self._on_warning
        if "loguru" in sys.modules:
            # Its own handler is replaced, because its format holds the line number, which a rewrite changes.
            loguru_logger = sys.modules["loguru"].logger
            loguru_logger.remove()
            loguru_logger.add(self._on_loguru_message, level=0, format="{message}")

    def hear_everything(self) -> None:
        """Also catch repeated and ignored warnings, and questions about log levels. This is too slow for a timing."""
        error_filters = [entry for entry in warnings.filters if entry[0] == "error"]
        warnings.resetwarnings()
        warnings.filters.extend(error_filters)  # type: ignore[attr-defined]
        warnings.simplefilter("always", append=True)

        real_is_enabled_for = logging.Logger.isEnabledFor
        real_effective_level = logging.Logger.getEffectiveLevel

        def is_enabled_for(logger: logging.Logger, level: int) -> bool:
            return real_is_enabled_for(logger, level) or self._on_level_question()

        def effective_level(logger: logging.Logger) -> int:
            level = real_effective_level(logger)
            is_asked_by_logging = sys._getframe(1).f_globals is vars(logging)
            if not is_asked_by_logging and self._on_level_question():
                return _LOWEST_LEVEL
            return level

        _patch_logger("isEnabledFor", is_enabled_for)
        _patch_logger("getEffectiveLevel", effective_level)

    @contextlib.contextmanager
    def verbose(self) -> Iterator[None]:
        """Switch on every log level for the project's own code, within this block."""
        self._is_verbose = True
        try:
            yield
        finally:
            self._is_verbose = False

    def _on_level_question(self) -> bool:
        """Note that code has asked about a level that may be off. Return whether to answer that every level is on."""
        if not self._is_project_frame(_frame_that_logs()):
            return False
        if not self._is_verbose:
            self.muted = True
        return self._is_verbose

    def _on_loguru_message(self, message: Any) -> None:
        record = message.record
        fields = {
            **record["extra"],
            "name": record["name"],
            "levelname": record["level"].name,
            "levelno": record["level"].no,
            "msg": record["message"],
            "exc_info": record["exception"],
        }
        self._on_record(logging.makeLogRecord(fields))

    def _on_record(self, record: logging.LogRecord) -> None:
        if self._is_project_frame(_frame_that_logs()):
            self._events.add(EventKind.LOGGED, [record.name, record.levelname, comparable(_format(record))])
        elif record.levelno >= logging.WARNING:
            self._events.add(EventKind.LIBRARY_WARNING, f"{record.name}: {_format(record)}")

    def _on_warning(self, message: Warning | str, category: type[Warning], filename: str, *_: Any, **__: Any) -> None:
        if not self._is_project_frame(_frame_that_warns()):
            self._events.add(EventKind.LIBRARY_WARNING, f"{category.__name__}: {message}")
            return
        text = comparable(str(message))
        if not in_project(filename, self._root):  # its `stacklevel` points above the function under test
            text += " (at the caller's line)"
        self._events.add(EventKind.WARNED, [category.__name__, text])

    def _is_project_frame(self, frame: FrameType | None) -> bool:
        return frame is not None and in_project(frame.f_code.co_filename, self._root)


def _patch_logger(method_name: str, method: Any) -> None:
    setattr(logging.Logger, method_name, method)


def _frame_that_logs() -> FrameType | None:
    """The innermost frame that belongs to no logging module."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_in_logging_module(frame):
        frame = frame.f_back
    return frame


def _frame_that_warns() -> FrameType | None:
    """The frame that called `warnings.warn`. None if the warning did not come that way, as one from C code does not."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_in_logging_module(frame):
        if frame.f_code is _warn.__code__:
            return frame.f_back
        frame = frame.f_back
    return None


def _is_in_logging_module(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return module in _LOGGING_MODULES or module.partition(".")[0] in _LOGGING_MODULES


def _format(record: logging.LogRecord) -> str:
    """The record's message and extra fields, and whether a traceback or a stack comes with it."""
    try:
        text = record.getMessage()
        extra = {key: value for key, value in sorted(vars(record).items()) if key not in _STANDARD_RECORD_FIELDS}
        if extra:
            text += f" {extra}"
    except Exception as error:  # noqa: BLE001 - a handler would report it and go on
        text = f"a message that cannot be formatted ({type(error).__name__})"
    if record.exc_info and record.exc_info[0]:
        text += f" (with the traceback of a {record.exc_info[0].__name__})"
    if record.stack_info:
        text += " (with the stack)"
    return text
