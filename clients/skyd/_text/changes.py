"""Words the verdict on a whole change, in parts that every format shares."""

from skyd._text import wording
from skyd._text.evidence import counterexample_rows, speed_rows
from skyd._text.wording import Row, count
from skyd_protocol.verdicts import ChangeJudgement, ChangeRow, Judgement, Verdict

AGREEING = (Verdict.FASTER, Verdict.SAME, Verdict.SLOWER)


def headline(result: ChangeJudgement) -> str:
    """Return such as `same behaviour, 2.1× faster`."""
    if result.verdict is Verdict.DIFFERENT:
        return "different behaviour"
    if result.verdict not in AGREEING:
        return result.verdict.value
    if not result.changes:
        return "same, since no code has changed"
    return f"same behaviour, {wording.verdict(Judgement(result.verdict, result.speedup, result.timing))}"


def verdict_of(row: ChangeRow) -> str:
    return wording.verdict(Judgement(row.verdict, row.speedup))


def compared_through(row: ChangeRow) -> str:
    names = [target.partition("::")[2] for target in row.through]
    return "itself" if row.through == (row.target,) else ", ".join(names)


def evidence(result: ChangeJudgement) -> list[Row]:
    """Return what decided the verdict, and what was checked, as labelled lines."""
    rows: list[Row] = []
    judgements = [boundary.judgement for boundary in result.boundaries]
    if result.counterexample:
        rows += counterexample_rows(result.counterexample)
    elif result.reason:
        rows.append(("Reason", result.reason))
    if result.timing and result.speedup:
        rows += speed_rows(result.verdict, result.speedup, result.timing)
    for boundary in result.boundaries:
        name = boundary.target.partition("::")[2]
        rows += [("Assumed", f"{condition}, in {name}") for condition in boundary.judgement.assumptions]
    if result.verdict in AGREEING and judgements:
        inputs = count(sum(judgement.inputs for judgement in judgements), "input")
        checked = f"same results, exceptions, arguments, state, files, logs and output on {inputs}"
        if result.passed_tests:
            checked += f"; passes {count(result.passed_tests, 'test')} of the project's"
        rows += [("Checked", checked), ("Unchecked", "other inputs: this is testing, not proof")]
        for boundary in result.boundaries:
            name = boundary.target.partition("::")[2]
            rows += [("Note", f"{name}: {note}") for note in boundary.judgement.notes]
    return [*rows, *(("Note", note) for note in result.notes)]


def other_reasons(result: ChangeJudgement) -> list[Row]:
    """Return each further reason that a row has, once, after the name of the first such row."""
    targets: dict[str, str] = {}
    for row in result.changes:
        if row.reason and not (result.reason or "").endswith(row.reason):
            targets.setdefault(row.reason, row.target)
    return [(target, reason) for reason, target in targets.items()]
