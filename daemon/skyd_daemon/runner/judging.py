"""The loads that the judge asks for: a function, the tests, a change or a workload.

A runner imports this only when it gets one of them. It is most of the runner's code, and the smaller a process is, the
sooner it forks, which is much of what a short evaluation costs.
"""

from typing import BinaryIO

from . import jobs, repeatable
from .change import study
from .context import host
from .function import load
from .function.subject import FunctionSubject
from .messages import changes, loading, tests, workloads
from .messages.base import Request
from .sandbox.confinement import Confinement


def _run_workload(request: workloads.RunWorkload) -> tuple[None, workloads.WorkloadRun]:
    from .workload import host  # few runners need it

    return host.run_workload(request)


_LOADERS: dict[type, jobs.Loader] = {
    loading.LoadFunction: load.load_function,
    changes.StudyChange: study.study_change,
    workloads.RunWorkload: _run_workload,
}


def prepare_runner(request: Request) -> None:
    """Do what must come before the runner imports any library."""
    if request.class_name == loading.LoadFunction.__name__:
        repeatable.install()


def run_subject(request: Request, confinement: Confinement, runner: BinaryIO) -> None:
    fields = jobs.decode(request, (*_LOADERS, tests.RunTests))
    if isinstance(fields, tests.RunTests):
        host.serve(fields, confinement, runner)
        return
    if isinstance(fields, loading.LoadFunction):
        repeatable.start(fields.preparation.clock_start, fields.root)
    jobs.load_and_serve(FunctionSubject, _LOADERS[type(fields)], fields, confinement, runner)
