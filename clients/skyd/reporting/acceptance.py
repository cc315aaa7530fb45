"""What a function's file holds now, for a search whose candidate was accepted. An accept may have been undone."""

from pathlib import Path

from skyd._files import SourceFile
from skyd.client import Client
from skyd_protocol.errors import SkydError
from skyd_protocol.outline import Original, Outline
from skyd_protocol.records import Summary
from skyd_protocol.specs import FunctionSpec


def rows(client: Client, summary: Summary) -> list[tuple[str, str]]:
    name, path, function = summary.accepted, Path(summary.problem.path), summary.problem.name
    if not name:
        return []
    spec = client.definition(summary.ref)
    assert isinstance(spec, FunctionSpec)
    try:
        outline = Outline(SourceFile.read(path).text)
    except SkydError:
        return [("File", f"{path.name} cannot be read here, so it is not known whether it still holds {name}")]
    original = Original.of(spec, function)
    now = outline.find(original) if original else None
    if now and original and now.text == original.function.text:
        return [("File", f"{path.name} holds the original: the edit for {name} was undone, or is not saved")]
    candidate = Outline(client.source(summary.ref, name, diff=False).source or "")
    if now and now.text in [each.text for each in candidate.functions]:
        return [("Accepted", f"{name}, which {path.name} holds")]
    return [("File", f"{function} in {path.name} is now neither the original nor just {name}, which was put in")]
