"""The verdict on a rewrite, and the rule for when a gain counts. Everything here is pure."""

import difflib
import re
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.judge.evidence import Different, Evidence, Failed, Inconclusive
from skyd_daemon.judge.worker_api import Origin
from skyd_protocol.verdicts import Judgement, Timing, Verdict

_MOST_WARNING_NOTES = 3
_LONGEST_WARNING = 200
_DOCSTRING = re.compile(r"""^[ \t]*r?("{3}|'{3}).*?\1""", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class AcceptanceRule:
    """Says when a gain or a loss counts. This is the only place that decides it.

    To change the rule, edit `verdict` or these limits, and the table at the top of `docs/reference/verdicts.md`. The
    benchmark asks the same rule whether it has timed enough rounds, so it needs no change.
    """

    min_speedup: float = 1.05
    """A gain counts only if the whole 95% interval of the speed-up lies above this."""
    min_slowdown: float = 1.05
    """A loss counts only if the whole interval lies below the inverse of this."""
    small_speedup: float = 1.5
    """A gain below this is small."""
    slight_seconds: float = 5e-6
    """A gain is slight if a call saves less than this, and the code becomes much longer for it."""
    slight_length_factor: float = 2
    slight_added_lines: int = 4
    """Much longer is at least so many times as long, and by at least so many lines."""

    def verdict(self, timing: Timing) -> Verdict:
        if timing.low > self.min_speedup:
            return Verdict.FASTER
        if timing.high < 1 / self.min_slowdown:
            return Verdict.SLOWER
        return Verdict.SAME

    def may_gain_more(self, timing: Timing, working_calls: int) -> bool:
        """Whether to look for a gain on other inputs: there is none here, or a small one that no real work shows."""
        verdict = self.verdict(timing)
        if verdict is Verdict.FASTER:
            return timing.low < self.small_speedup and not working_calls
        return verdict is Verdict.SAME

    def is_slight(self, seconds_saved: float, lines_before: int, lines_after: int) -> bool:
        much_longer = max(self.slight_length_factor * lines_before, lines_before + self.slight_added_lines)
        return seconds_saved < self.slight_seconds and lines_after >= much_longer


def decide(evidence: Evidence, rule: AcceptanceRule) -> Judgement:
    """The verdict, with the evidence in the form that clients get."""
    recipes = {given.recipe for given in evidence.compared if given.is_plain}
    public_recipes = {given.recipe for given in evidence.compared if given.is_public}
    # A made-up input may happen to be one that was there already.
    origins = set({given.recipe: given.origin for given in reversed(evidence.compared)}.values())
    return replace(
        _verdict(evidence, rule),
        inputs=len(recipes),
        held_out=len(recipes - public_recipes - evidence.revealed),
        origins=tuple(origin.value for origin in Origin if origin in origins),
        notes=_notes(evidence),
        original_lines=evidence.original_source.count("\n"),
        candidate_lines=evidence.rewrite_source.count("\n"),
        changed_lines=count_changed_lines(evidence.original_source, evidence.rewrite_source),
        original_branches=evidence.original_branches,
        candidate_branches=evidence.rewrite_branches,
        new_imports=evidence.new_imports,
        passed_tests=evidence.passed_tests,
        tolerance=evidence.tolerance,
        queries=evidence.queries,
        assumptions=evidence.assumptions,
    )


def _verdict(evidence: Evidence, rule: AcceptanceRule) -> Judgement:
    """Speed counts only for a rewrite to which no stage has objected."""
    match evidence.objection:
        case Failed(reason):
            return Judgement(Verdict.FAILED, error=reason)
        case Different(_, counterexample, reason, failed_tests, reproducer):
            judgement = Judgement(Verdict.DIFFERENT, counterexample=counterexample, error=reason)
            return replace(judgement, failed_tests=failed_tests, reproducer=reproducer)
        case Inconclusive(reason):
            return Judgement(Verdict.UNVERIFIED, error=reason)
    measurement = evidence.measurement
    if measurement is None:
        return Judgement(Verdict.SAME)
    verdict = rule.verdict(measurement.timing)
    lengths = _count_code_lines(evidence.original_source), _count_code_lines(evidence.rewrite_source)
    return Judgement(
        verdict,
        measurement.speedup,
        measurement.timing,
        scaling=evidence.scaling,
        memory=evidence.memory,
        break_even=evidence.break_even,
        slight=verdict is Verdict.FASTER and rule.is_slight(measurement.most_seconds_saved, *lengths),
    )


def _notes(evidence: Evidence) -> tuple[str, ...]:
    warnings = list(evidence.library_warnings.values())[:_MOST_WARNING_NOTES]
    warning_notes = [f"A library gives a new warning: {warning[:_LONGEST_WARNING]}" for warning in warnings]
    return tuple(dict.fromkeys([*evidence.notes, *warning_notes, *evidence.corpus_notes]))


def _count_code_lines(source: str) -> int:
    """Blank lines, comments and docstrings do not count."""
    lines = [line.strip() for line in _DOCSTRING.sub("", source).splitlines()]
    return sum(1 for line in lines if line and not line.startswith("#"))


def count_changed_lines(before: str, after: str) -> int:
    """The lines removed plus the lines added."""
    old_lines, new_lines = before.splitlines(), after.splitlines()
    matches = difflib.SequenceMatcher(None, old_lines, new_lines).get_matching_blocks()
    kept = sum(match.size for match in matches)
    return len(old_lines) + len(new_lines) - 2 * kept
