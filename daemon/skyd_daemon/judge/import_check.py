"""The first stage: loads a rewrite, and objects if importing it fails or does something that the original does not."""

import sys

from skyd_daemon.candidate import CandidateCode, Overlay
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.evidence import Different, Evidence, Failed, Inconclusive, Objected, Objection
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.reproducer_api import OnImport
from skyd_daemon.runner.messages.base import FailureKind, Reply
from skyd_daemon.runner.messages.loading import ImportReport, ProcessChange

_NOTABLE_IMPORT_SECONDS = 0.1


async def check_import(pair: VersionPair, corpus: Corpus, candidate: CandidateCode, evidence: Evidence) -> ImportReport:
    """Load the rewrite into its runner, where it stays for the later stages."""
    reply = await _load(pair, corpus, candidate.files)
    if reply.failure:
        raise Objected(_load_failure(reply))
    imported = reply.items[0]
    if objection := _compare_imports(corpus.imported, imported):
        raise Objected(objection)
    if corpus.sites and imported.decorators[: len(corpus.imported.decorators)] != corpus.imported.decorators:
        reason = "It changes the function's decorators, and in a test its calls are compared beneath those."
        raise Objected(Inconclusive(f"{reason} Keep them, and put any new one below them."))
    if name := await _value_changed_by_import(pair, corpus, candidate, imported):
        if corpus.is_boundary:
            raise Objected(Inconclusive(f"On import it changes {name}, and skyd cannot tell what uses that."))
        raise Objected(Different(OnImport(changes=name), reason=f"On import, the rewrite changes {name}."))
    _note_import_costs(corpus, imported, evidence)
    return imported


async def _load(pair: VersionPair, corpus: Corpus, files: Overlay) -> Reply[ImportReport]:
    return await pair.rewrite.load(files, original=corpus.imported, samples=corpus.import_samples)


def _load_failure(reply: Reply[ImportReport]) -> Objection:
    assert reply.failure
    if reply.failure.kind is FailureKind.STRAY_READ:
        reason = f"On import, the rewrite reads {reply.failure.name}, which the original does not."
        return Different(OnImport(reads=reply.failure.name), reason=reason)
    if reply.failure.kind is FailureKind.MISSING_MODULE:
        return _missing_package(reply.failure.name)
    return Failed(f"With the rewrite, the module cannot be imported: {reply.explain_failure()}.")


def _missing_package(name: str) -> Failed:
    return Failed(f"The rewrite imports {name!r}, which the project's Python lacks. Use only the packages that it has.")


def _compare_imports(original: ImportReport, rewrite: ImportReport) -> Objection | None:
    for package in rewrite.lacking:
        if package not in original.lacking:
            return _missing_package(package)
    if rewrite.overrides:
        return Inconclusive(f"The rewrite adds a method with the name of {rewrite.overrides[0]}. Give it another name.")
    if effects := _new_side_effects(original, rewrite):
        return Different(OnImport(act=effects[0].act), reason=f"On import, the rewrite tries to {effects[0]}.")
    return None


def _new_side_effects(original: ImportReport, rewrite: ImportReport) -> list[ProcessChange]:
    # Only the acts are compared, since the value that a setting is changed to may be another at each import.
    known_acts = {change.act for change in original.side_effects}
    changes = [change for change in rewrite.side_effects if change.act not in known_acts]
    new_libraries = set(rewrite.imports) - set(original.imports) - sys.stdlib_module_names
    if new_libraries:
        return [change for change in changes if not change.is_usual_for_libraries]
    return changes


async def _value_changed_by_import(
    pair: VersionPair, corpus: Corpus, candidate: CandidateCode, imported: ImportReport
) -> str | None:
    """The name of one of the project's values that differs once the rewrite has been imported.

    Some values, such as a start time, are new at every import. Others hang on an address in memory, such as
    `hash(None)`. Importing the original once more, in a new process, tells which.
    """
    expected, seen = corpus.imported.state.digests, imported.state.digests
    differing = [name for name in expected if name in seen and seen[name] != expected[name]]
    differing = [name for name in differing if name.rpartition(".")[2] not in candidate.affected_names]
    if not differing:
        return None
    await pair.original.close()
    second_import = await pair.original.load(corpus.original.files, samples=corpus.import_samples)
    for report in second_import.items:
        differing = [name for name in differing if report.state.digests.get(name) == expected[name]]
    return differing[0] if differing else None


def _note_import_costs(corpus: Corpus, rewrite: ImportReport, evidence: Evidence) -> None:
    original = corpus.imported
    evidence.new_imports = tuple(sorted(set(rewrite.imports) - set(original.imports)))
    available = {*sys.stdlib_module_names, *original.libraries, corpus.package}
    for name in evidence.new_imports:
        if name not in available:
            evidence.notes.append(
                f"It imports {name}, which is not in the standard library. Check that the project depends on it."
            )
    extra_seconds = rewrite.seconds - original.seconds
    if extra_seconds > _NOTABLE_IMPORT_SECONDS:
        evidence.notes.append(f"Importing the module takes {extra_seconds:.1f} s more processor time.")
