"""Shows in plain subprocesses, without skyd, that the wrong rewrites are wrong, and finds mutants that are."""

import functools
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.corpus import MODULE, Rewrite
from tests.benchmarks.mutants import mutants

OBSERVER = Path(__file__).with_name("observer.py")
PROBES = tuple(f"probe({seed})" for seed in range(300))
SECONDS = 20
MUTANTS_EACH = 2
# A mutant may lie in a line that none of the judge's inputs runs.
MUTANT_VERDICTS = ("different", "failed", "unverified")


def observe(original, source, witnesses):
    """What each witness sees of the rewrite `source`, or of the original if that is None."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        for path, text in [(MODULE, original.module), *original.files]:
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text, encoding="utf-8")
        job = {
            "project": str(project),
            "module": Path(MODULE).stem,
            "name": original.name,
            "probes": original.probes,
            "state": original.state,
            "rewrite": source,
            "witnesses": witnesses,
        }
        finished = subprocess.run(
            [sys.executable, "-B", "-P", OBSERVER],
            input=json.dumps(job),
            cwd=folder,
            env={"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            timeout=SECONDS,
            check=True,
        )
    return json.loads(finished.stdout)


def agree(first, second):
    """Floats agree within one part in a million, so that no rewrite counts as wrong for its rounding."""
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9) or (math.isnan(first) and math.isnan(second))
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(agree, first, second))
    return first == second


@functools.cache
def _expected(original, witnesses):
    return observe(original, None, witnesses)


def telling(original, source, witnesses):
    """The first witness that tells the rewrite from the original, or None."""
    pairs = zip(witnesses, _expected(original, witnesses), observe(original, source, witnesses), strict=True)
    return next((witness for witness, expected, seen in pairs if not agree(expected, seen)), None)


def confirm(original):
    """Each witness must tell its rewrite from the original; no witness or probe may do so for a right rewrite."""
    witnesses = [(rewrite.witness,) for rewrite in original.wrong]
    for rewrite, witness in zip(original.wrong, witnesses, strict=True):
        assert telling(original, rewrite.source, witness), f"{original.name}: the {rewrite.kind} witness shows nothing"
    for rewrite in original.right:
        for each in [*witnesses, PROBES]:
            found = telling(original, rewrite.source, each)
            assert not found, f"{original.name}: a right rewrite differs on {found}"


def wrong_mutants(original):
    """A seeded sample of the right rewrites' mutants that differ from the original on a probe."""
    found = []
    for rewrite in original.right:
        enough = len(found) + MUTANTS_EACH
        shuffled = list(mutants(rewrite.source))
        random.Random(original.name).shuffle(shuffled)
        for mutant in shuffled:
            try:
                witness = telling(original, mutant.source, PROBES)
            except subprocess.SubprocessError:
                # Running out of time or memory depends on the machine, so it proves nothing.
                continue
            if witness:
                kind = f"mutant, line {mutant.line}: {mutant.description}"
                found.append(Rewrite(mutant.source, kind, witness, expected=MUTANT_VERDICTS))
            if len(found) == enough:
                break
    return found
