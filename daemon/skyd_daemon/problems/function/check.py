"""What a client may ask about a function outside any search."""

import contextlib

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.judge.corpus.first_import import first_import
from skyd_daemon.judge.corpus.suggestions import working_call
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.problems.function.as_change import judge_files
from skyd_daemon.problems.function.kind import FunctionKind
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.function.sandbox import make_sandbox
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import BadProblem, NotFound, Refused, SkydError
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict


async def check(spec: FunctionSpec, rewrite: str, options: OpenOptions) -> Judgement:
    """The verdict on a rewrite that the user gives, with the project's secrets masked."""
    secrets = _secrets(spec, options)
    async with opening_masked(secrets):
        return await secrets.masked(await _check(spec, rewrite, options))


async def _check(spec: FunctionSpec, rewrite: str, options: OpenOptions) -> Judgement:
    """The user's code is judged just as it was given, or not at all."""
    target = await Target.find(spec, options.machine.worker)
    try:
        given = await target.as_given(rewrite)
    except (BadProblem, NotFound) as error:
        return Judgement(Verdict.FAILED, error=str(error))
    except Refused as error:
        return Judgement(Verdict.UNVERIFIED, error=str(error))
    if not isinstance(given, CandidateCode):
        return await judge_files(target, spec, given, options)
    async with contextlib.aclosing(await FunctionProblem.open(spec, options)) as problem:
        return await problem.check(given)


async def example_call(spec: FunctionSpec, options: OpenOptions) -> str:
    """A call on which the function returns, or else one with placeholders, for the user to correct."""
    target = await Target.find(spec, options.machine.worker)
    with contextlib.suppress(SkydError):  # starting the search will report it
        sandbox = await make_sandbox(spec, target.project.root, options)
        original = FunctionVersion(sandbox, target.project, target.function.name)
        try:
            await first_import(original, spec, target.project, target.function.line)
            if call := await working_call(original):
                return await _secrets(spec, options).masked(call)
        finally:
            await original.close()
    return target.function.sample_call


def _secrets(spec: FunctionSpec, options: OpenOptions) -> ProjectSecrets:
    return ProjectSecrets(FunctionKind(spec).secret_sources, options.machine.scanner, options.variables)
