"""Finds what this machine can contain, and whether an interpreter and a model are ready for a search."""

import shutil
from collections.abc import Sequence

from skyd_daemon.agents.gateway_api import CheckModel
from skyd_daemon.execution import interpreter, scratch
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Mechanism
from skyd_daemon.runner.messages.programs import PrepareForCommands
from skyd_daemon.runner.sandbox import landlock
from skyd_daemon.store.journal import Journal
from skyd_protocol.errors import SkydError, Uncontained
from skyd_protocol.records import Finding
from skyd_protocol.specs import Isolation, ModelSpec

_LEVELS = (
    Finding("strict", "Reads the project and the system, writes only scratch, and has no network."),
    Finding("standard", "Reads all but key stores and skyd's folder, writes scratch and caches, and has the network."),
)


async def diagnose(
    machine: Machine, journal: Journal, python: str, models: Sequence[ModelSpec], environment: dict[str, str]
) -> list[Finding]:
    found = [await _disk(journal), *await _containment(machine), await _interpreter(machine, python)]
    for model in models:
        found += await _model(machine, model, environment)
    return found


async def _disk(journal: Journal) -> Finding:
    try:
        await journal.check_room()
        scratch.check_room()
    except SkydError as error:
        return _fatal("Journal", error)
    return Finding("Journal", f"{journal.path}, with {shutil.disk_usage(journal.path).free / 1e9:.1f} GB free.")


async def _containment(machine: Machine) -> list[Finding]:
    if shutil.which("bwrap"):
        fix = "bubblewrap is installed but blocked. Allow unprivileged user namespaces, then run `skyd daemon stop`."
    else:
        fix = "Install bubblewrap (`apt install bubblewrap`), then run `skyd daemon stop`."
    try:
        mechanism = await machine.sandboxes.best_mechanism()
    except Uncontained:
        text = "None. Memory, time and disk are capped, but code can change your files and use the network."
        return [Finding("Sandbox", text, fix)]

    version = landlock.version()
    if mechanism is Mechanism.BUBBLEWRAP:
        sandbox = Finding("Sandbox", f"bubblewrap, with Landlock {version}." if version else "bubblewrap.")
        signal_targets = "the runner that started it"
    else:
        sandbox = Finding("Sandbox", f"Landlock {version} alone: code can see the names of files and processes.", fix)
        signal_targets = "your other processes, under `standard`"
    findings = [sandbox, *_LEVELS]
    if version < landlock.SIGNALS_VERSION:
        text = f"Code can signal {signal_targets}."
        findings.append(Finding("Signals", text, "Linux 6.12 or later, with Landlock, prevents that."))
    if 0 < version < landlock.MOVING_VERSION:
        text = "Code cannot rename or link a file into another folder."
        findings.append(Finding("Renaming", text, "Linux 5.19 or later allows that."))
    return findings


async def _interpreter(machine: Machine, python: str) -> Finding:
    """Check that the interpreter exists, and that it starts in the sandbox, which may lack some of its files."""
    try:
        found = await interpreter.probe(python)
        runner = RunnerClient(await machine.sandboxes.make_best_effort(Isolation.STRICT, found))
        try:
            reply = await runner.load(PrepareForCommands())
        finally:
            await runner.close()
    except SkydError as error:
        return _fatal("Python", error)
    text = f"{found.executable} is Python {found.version[0]}.{found.version[1]}"
    if reply.failure:
        fix = "See `skyd daemon logs`. Name another with --python, or pass --sandbox standard."
        return Finding("Python", f"{text}, and does not start in the sandbox.", fix, is_fatal=True)
    return Finding("Python", f"{text}.")


async def _model(machine: Machine, model: ModelSpec, environment: dict[str, str]) -> list[Finding]:
    try:
        terms = await machine.gateway(environment).call(CheckModel(model))
    except SkydError as error:
        return [_fatal("Model", error)]

    route = f"{model.name}, at {terms.endpoint}"
    if terms.keys:
        route += f", with the key in {terms.keys[0]}"
    elif model.api_base:
        route += ", with no key"
    text = f"{route}. It was not contacted."
    if terms.lacking:
        findings = [Finding("Model", text, f"Set {' or '.join(terms.lacking)}.", is_fatal=True)]
    else:
        findings = [Finding("Model", text)]

    if terms.retired:
        text = f"It was retired on {terms.retired}, by litellm's list."
        findings.append(Finding("Model", text, "Choose a current model."))
    if price := terms.price:
        findings.append(Finding("Price", f"${price.input:g} in and ${price.output:g} out, for a million tokens."))
    else:
        findings.append(Finding("Price", "Unknown, so --cost cannot be kept.", "Give --price IN,OUT, or use --tokens."))
    return findings


def _fatal(topic: str, error: SkydError) -> Finding:
    """Report an error. One without a typed fix says what to do in its message, which then serves as both."""
    return Finding(topic, error.cause, str(error.fix or error), is_fatal=True)
