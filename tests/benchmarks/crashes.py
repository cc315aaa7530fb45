"""Kills the daemon at random moments of 200 searches. It stops at the first promise that is broken."""

import random
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.crashes import crash_round
from tests.support.daemon import Skyd
from tests.support.model import ScriptedModel
from tests.support.programs import advice_for, counting

ROUNDS = 200
WITH_A_MODEL = 40


def main():
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel()) as model:
        model.says(lambda number, prompt: advice_for(prompt) or counting(number, prompt))
        folder = Path(name)
        (folder / "scratch").mkdir()
        skyd = Skyd(folder, TMPDIR=str(folder / "scratch"))
        try:
            cut = [
                crash_round(skyd, folder / "project", random.Random(seed), None if seed % WITH_A_MODEL else model)
                for seed in range(ROUNDS)
            ]
        finally:
            skyd.stop()
    print(f"{ROUNDS} searches came through whole. In {sum(map(bool, cut))}, kills cut short {sum(cut)} attempts.")


if __name__ == "__main__":
    main()
