"""Issues warnings that point at the user's own line, however deep in skyd they arise."""

import inspect
import os
import warnings

from skyd._text.wording import inert

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


def warn(text: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(inert(text), stacklevel=level)
