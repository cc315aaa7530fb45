"""The command that the user has profiled last, and its lenses."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types as lsp

from skyd._text import wording
from skyd.lsp.buffers import Buffer
from skyd_protocol.outline import Function
from skyd_protocol.profiles import Profile
from skyd_protocol.records import Summary
from skyd_protocol.specs import WorkloadSpec

_LEAST_SHARE = 0.02


@dataclass
class Profiled:
    spec: WorkloadSpec
    path: Path
    """The file from which it was started."""
    profile: Profile
    following: asyncio.Task[object] | None = None
    """The task that starts and follows a search on the whole command."""
    search: Summary | None = None

    def hot_commands(self, buffer: Buffer) -> dict[Function, lsp.Command]:
        """Return a command to evolve each function of this buffer that takes much of the time."""
        commands = {}
        for spot in self.profile.hotspots:
            file, _, name = spot.target.rpartition("::")
            if spot.share >= _LEAST_SHARE and buffer.path == Path(self.spec.root, file):
                for function in buffer.text.outline.named(name)[:1]:
                    argument = {"uri": buffer.uri, "name": name, "line": function.header, "profiled": True}
                    title = wording.inert(f"{spot.share:.0%} of {self.spec.workload.name} · Evolve")
                    commands[function] = lsp.Command(title, "skyd.evolve", arguments=[argument])
        return commands

    def whole_commands(self, buffer: Buffer) -> list[lsp.Command]:
        """Return the commands on the whole, for the top of its own file and of any that has a hot function."""
        if buffer.path != self.path and not self.hot_commands(buffer):
            return []
        name, search = self.spec.workload.name, self.search
        titles = {}
        if search and search.selected and search.selected.judgement:
            titles["acceptPatch"] = f"Accept {name}: {wording.verdict(search.selected.judgement)}"
            titles["previewPatch"] = "Preview"
        if self.following:
            titles["stopProfiled"] = f"Stop evolving {name}"
        else:
            if not titles:
                titles["evolveProfiled"] = f"{name} takes {wording.duration(self.profile.seconds)} · Evolve all of it"
            titles["dismissProfile"] = "Dismiss"
        argument = {
            "uri": buffer.uri,
            "candidateId": search.selected.candidate_id if search and search.selected else None,
        }
        return [
            lsp.Command(wording.inert(title), f"skyd.{command}", arguments=[argument])
            for command, title in titles.items()
        ]
