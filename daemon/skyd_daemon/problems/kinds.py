"""The one place that tells the kinds of problem apart."""

from skyd_daemon.problems.function.kind import FunctionKind
from skyd_daemon.problems.kind import ProblemKind
from skyd_daemon.problems.program.kind import ProgramKind
from skyd_daemon.problems.workload.kind import WorkloadKind
from skyd_protocol.records import ProblemInfo
from skyd_protocol.specs import FunctionSpec, ProblemSpec, WorkloadSpec


def kind_of(spec: ProblemSpec) -> ProblemKind:
    if isinstance(spec, FunctionSpec):
        return FunctionKind(spec)
    if isinstance(spec, WorkloadSpec):
        return WorkloadKind(spec)
    return ProgramKind(spec)


def kind_named_in(info: ProblemInfo) -> type[ProblemKind]:
    """For what holds of a whole kind, where the spec is not at hand."""
    if info.kind == FunctionSpec.__struct_config__.tag:
        return FunctionKind
    if info.kind == WorkloadSpec.__struct_config__.tag:
        return WorkloadKind
    return ProgramKind
