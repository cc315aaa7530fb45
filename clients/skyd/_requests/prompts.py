"""Reads what a config says of prompts: its system message, and its own templates."""

from pathlib import Path

from msgspec.structs import replace

from skyd import _files
from skyd._warning import warn
from skyd.config import PromptConfig
from skyd_protocol.errors import NotFound
from skyd_protocol.specs import PromptStyle

_SYSTEM, _FOR_EDITS, _FOR_WHOLE = "system_message", "diff_user", "full_rewrite_user"


def read(config: PromptConfig) -> tuple[str | None, PromptStyle]:
    """As in OpenEvolve, a system message may be the name of one of the templates."""
    templates = _templates_in(Path(config.template_dir)) if config.template_dir else {}
    name = (config.system_message or _SYSTEM).strip()
    system = templates.get(name) or (None if name == _SYSTEM else config.system_message)
    if unused := sorted(templates.keys() - {name, _FOR_EDITS, _FOR_WHOLE}):
        warn(f"skyd does not use these templates in {config.template_dir}: {', '.join(unused)}.")

    style = PromptStyle(templates.get(_FOR_EDITS), templates.get(_FOR_WHOLE))
    if not config.include_artifacts:
        style = replace(style, longest_artifact=0)
    elif config.max_artifact_bytes is not None:
        style = replace(style, longest_artifact=config.max_artifact_bytes)
    return system, style


def _templates_in(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise NotFound(f"There is no folder {folder} of prompt templates. Check the path.")
    return {path.stem: _files.read_text(path) for path in folder.glob("*.txt")}
