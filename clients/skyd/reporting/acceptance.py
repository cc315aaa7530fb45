"""Says whether a function's file still holds the candidate that was accepted. The user may have undone the edit."""

from pathlib import Path

from skyd._files import SourceFile
from skyd._text.wording import Row
from skyd.client import Client
from skyd_protocol import rewrites
from skyd_protocol.errors import SkydError
from skyd_protocol.outline import Original, Outline
from skyd_protocol.records import Summary
from skyd_protocol.specs import FunctionSpec


def rows(client: Client, summary: Summary) -> list[Row]:
    """One row on what the file holds now, or no rows if no candidate was accepted."""
    if not summary.accepted:
        return []
    if summary.problem.has_parts:
        return [("Accepted", summary.accepted)]
    return [_file_row(client, summary, summary.accepted)]


def _file_row(client: Client, summary: Summary, accepted_id: str) -> Row:
    path = Path(summary.problem.path)
    function_name = summary.problem.name
    spec = client.definition(summary.ref)
    assert isinstance(spec, FunctionSpec)
    try:
        outline = Outline(SourceFile.read(path).text)
    except SkydError:
        return "File", f"{path.name} cannot be read here, so it is not known whether it still holds {accepted_id}"

    original = Original.of(spec, function_name)
    current = outline.find(original) if original else None
    if original and current:
        accepted_source, sections = rewrites.split(client.source(summary.ref, accepted_id, diff=False).source or "")
        is_accepted = any(function.text == current.text for function in Outline(accepted_source).functions)
        if is_accepted and sections:
            return "Accepted", f"{accepted_id}, which changes {' and '.join(section.file for section in sections)}"
        if current.text == original.function.text:
            return "File", f"{path.name} holds the original: the edit for {accepted_id} was undone, or is not saved"
        if is_accepted:
            return "Accepted", f"{accepted_id}, which {path.name} holds"
    return (
        "File",
        f"{function_name} in {path.name} is now neither the original nor just {accepted_id}, which was put in",
    )
