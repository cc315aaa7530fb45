"""Notices changes to the interpreter itself: its settings, its threads, and patches of what all code relies on."""

import _thread
import builtins
import gc
import sys
import time


class Surroundings:
    def __init__(self) -> None:
        ours = [each for name, each in sys.modules.items() if name.startswith(f"{__package__}.")]
        self._modules = [time, builtins, *ours]
        self._remember()

    def take(self) -> list[str]:
        """What has been done since the last time, each as the rest of "it tries to"."""
        done = [deed for deed, now in _settings().items() if now != self._settings[deed]]
        done += ["leave a thread running"] * (_thread._count() > self._threads)
        for module, values in zip(self._modules, self._values, strict=True):
            if list(vars(module).values())[: len(values)] != values:
                done.append(f"patch {module.__name__ if module in (time, builtins) else 'the code that watches it'}")
        if done or _thread._count() < self._threads:
            self._remember()
        return done

    def _remember(self) -> None:
        self._settings, self._threads = _settings(), _thread._count()
        self._values = [list(vars(each).values()) for each in self._modules]


def _settings() -> dict[str, object]:
    decimal = sys.modules.get("decimal")
    return {
        "change the garbage collector": (gc.isenabled(), gc.get_threshold()),
        "change the recursion limit": sys.getrecursionlimit(),
        "change how threads switch": sys.getswitchinterval(),
        "set a trace function": (sys.gettrace(), sys.getprofile()),
        "change the precision of decimals": decimal.getcontext().prec if decimal else 28,
    }
