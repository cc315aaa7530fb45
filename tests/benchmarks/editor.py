"""How soon `skyd lsp` answers an editor, and shows a candidate, in a file of 5,000 lines."""

import asyncio
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.daemon import Skyd
from tests.support.editor import editing
from tests.support.functions import FAST, SLOW
from tests.support.model import ScriptedModel, fenced

FILLER = (
    "def f{0}(a, b=(1, 2)):\n    x = [k * 2 + len(a) for k in b if k > {0}]\n    return {{'x': sorted(x)[0]}}\n\n\n"
)
TEXT = "".join(map(FILLER.format, range(1000))) + SLOW
LINE = 5000
CANDIDATES = 10


def tell(what, seconds):
    median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"{what}: median {median:.1f} ms, worst {worst:.1f} ms of {len(seconds)}")


async def timed(request):
    began = time.perf_counter()
    await request
    return time.perf_counter() - began


async def measure(skyd, model, path):
    async with editing(skyd, evaluations=CANDIDATES, **model.settings) as editor:
        buffer, shown, meanwhile = editor.open(path), [], []

        async def pester():
            while True:
                for request in (buffer.lenses, buffer.hints, lambda: buffer.hover(LINE), lambda: buffer.actions(LINE)):
                    meanwhile.append(await timed(request()))
                    await asyncio.sleep(0.05)

        pestering = asyncio.create_task(pester())
        meanwhile.append(await timed(buffer.evolve(LINE)))
        for count in range(1, CANDIDATES + 1):
            await buffer.lens(f"of {count}" if count > 1 else "Accept")
            shown.append(time.time())
        pestering.cancel()
        with closing(skyd.connect()) as rpc:
            history = rpc.history(rpc.call("openSearch")["ref"])
        committed = [each["time"] for each in history if each["type"] == "candidateScored"][1:]
        tell("From a candidate's commit to its lens", [at - made for at, made in zip(shown, committed, strict=True)])
        tell("Any request while the search runs", meanwhile)

        typed = []
        for number in range(50):
            began = time.perf_counter()
            buffer.type(f"{TEXT}# {number}\n")
            assert await buffer.lenses()
            typed.append(time.perf_counter() - began)
        tell("From a keystroke to the lenses", typed)
        tell("Accept", [await timed(buffer.click("Accept"))])


def main():
    with tempfile.TemporaryDirectory() as folder, closing(ScriptedModel()) as model:
        model.says(lambda number, _: fenced(FAST.replace("return", f"v{number} =") + f"    return v{number}\n"))
        skyd, path = Skyd(Path(folder)), Path(folder, "big.py")
        path.write_text(TEXT)
        try:
            asyncio.run(measure(skyd, model, path))
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
