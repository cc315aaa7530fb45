"""Backs each difference with a script that needs no skyd, and that is seen to fail only with the rewrite.

The worker drafts scripts (`worker/reproducers/`), each with some expressions that may show the difference. A draft is
run on both versions, to learn the values of those. The first that differs is asserted to have the original's value, and
the finished script is run on both once more. If no script holds, the verdict is `unverified`.
"""

import ast
import asyncio
import contextlib
import json
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.evidence import Different, Inconclusive
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.reproducer_api import DifferingCalls, DraftScripts, ScriptDraft, ScriptProcess
from skyd_daemon.judge.routing import route_of
from skyd_daemon.runner.messages.calls import ScriptRun

RunOnBoth = Callable[[str, ScriptProcess], Awaitable[tuple[ScriptRun, ScriptRun]]]

_MOST_EXPRESSIONS_TRIED = 2
_LONGEST_SCRIPT = 300_000
_MARK = "skyd sees "
_HEADING = '"""Run this from the project\'s root. It passes with the original, and fails with the change."""'
_STANDARD_MODULES = """
    asyncio atexit concurrent.futures contextlib contextvars copy ctypes datetime decimal functools gc gzip hashlib
    importlib inspect io itertools json locale logging os pathlib pickle pkgutil random re runpy shutil signal socket
    sqlite3 subprocess sys tempfile threading time traceback unittest.mock uuid warnings zipfile
"""
_MODULE_IN_USE = re.compile(rf"(?<![\w.'\"])({'|'.join(_STANDARD_MODULES.split())})\.\w")
_DIGEST = "hashlib.sha256(ascii({}).encode()).hexdigest()[:16]"
# Gives each expression's repr, or for a long one "#" and a digest. If it raises or shows an address, it gives None.
_TEXTS = f"""\
def _texts(expressions, scope):
    texts = []
    for expression in expressions:
        try:
            value = eval(expression, scope)
            text = ascii(value)
            texts.append(None if " at 0x" in text else text if len(text) < 130 else "#" + {_DIGEST.format("value")})
        except Exception:
            texts.append(None)
    return texts
"""


async def proved(
    found: Different, pair: VersionPair, corpus: Corpus, candidate: CandidateCode
) -> Different | Inconclusive:
    async def run_on_both(script: str, process: ScriptProcess) -> tuple[ScriptRun, ScriptRun]:
        return await asyncio.gather(pair.original.run_script(script, process), pair.rewrite.run_script(script, process))

    what = found.counterexample or found.reason
    space, finding = corpus.traits.space, found.finding
    if space.is_real_only:
        return Inconclusive(f"No test reaches it through a public function, and it differs. {what}")
    site = route_of(finding.recipes[-1], corpus.sites) if isinstance(finding, DifferingCalls) else None
    code = "\n".join((corpus.original.source, candidate.source, space.context))
    drafts = await pair.worker.call(DraftScripts(finding, corpus.script_setting, space, site, code))
    if script := await first_that_holds(drafts, run_on_both):
        return replace(found, reproducer=script)
    return Inconclusive(f"It seems to differ, but skyd could write no script that shows it. {what}", True)


async def first_that_holds(drafts: Iterable[ScriptDraft], run_on_both: RunOnBoth) -> str | None:
    for draft in drafts:
        if len(draft.opening) > _LONGEST_SCRIPT:
            continue
        for script in map(with_imports, await _finished(draft, run_on_both)):
            on_original, on_rewrite = await run_on_both(script, draft.process)
            if on_original.has_passed and on_rewrite.has_passed is False:
                return script
    return None


def with_imports(script: str, expressions: Iterable[str] = ()) -> str:
    modules = sorted(set(_MODULE_IN_USE.findall(" ".join([script, *expressions]))))
    imports = "".join(f"import {module}\n" for module in modules)
    return f"{_HEADING}\n\n{imports}\n{script}"


async def _finished(draft: ScriptDraft, run_on_both: RunOnBoth) -> list[str]:
    if not draft.expressions:
        return [draft.opening]
    reading = f"_texts({draft.expressions!r}, {{**globals(), **locals()}})"
    printing = f'print("\\n{_MARK}" + json.dumps({{}}))\n'
    if draft.closing:
        trial = f"{draft.opening}    observed.append({reading})\n{draft.closing}{printing.format('observed[0]')}"
    else:
        trial = draft.opening + printing.format(reading)
    on_original, on_rewrite = await run_on_both(with_imports(_TEXTS + trial, draft.expressions), draft.process)

    count = len(draft.expressions)
    texts = zip(draft.expressions, _texts_in(on_original, count), _texts_in(on_rewrite, count), strict=True)
    differing = [(expression, expected, seen) for expression, expected, seen in texts if expected and expected != seen]
    differing.sort(key=lambda entry: entry[1].startswith("#"))
    return [_asserting(draft, *_comparison(*entry)) for entry in differing[:_MOST_EXPRESSIONS_TRIED]]


def _texts_in(run: ScriptRun, count: int) -> list[str | None]:
    with contextlib.suppress(ValueError, TypeError):
        texts = json.loads(run.output.rpartition(_MARK)[2].partition("\n")[0])
        if len(texts) == count:
            return [text if isinstance(text, str) else None for text in texts]
    return [None] * count


def _comparison(expression: str, expected: str, seen: str | None) -> tuple[str, str]:
    """Return the two sides of an `==` that only the original meets. It takes 1 for 1.0, so text may be needed."""
    if expected.startswith("#"):
        return _DIGEST.format(expression), repr(expected[1:])
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(expected)
        if not _is_literal_of(seen, value):
            return expression, ast.unparse(ast.parse(expected, mode="eval"))
    return f"ascii({expression})" if "\\" in expected else f"repr({expression})", repr(expected)


def _is_literal_of(text: str | None, value: object) -> bool:
    """What is no literal, such as `Decimal('1')`, may still equal the value."""
    if text is None or text.startswith("#"):
        return False
    try:
        return bool(ast.literal_eval(text) == value)
    except (ValueError, SyntaxError, TypeError):
        return True


def _asserting(draft: ScriptDraft, expression: str, expected: str) -> str:
    if draft.closing:
        assertion = f"assert observed == [{expected}], observed\n"
        return f"{draft.opening}    observed.append({expression})\n{draft.closing}{assertion}"
    if expression.isidentifier():
        return f"{draft.opening}assert {expression} == {expected}, {expression}\n"
    return f"{draft.opening}observed = {expression}\nassert observed == {expected}, observed\n"
