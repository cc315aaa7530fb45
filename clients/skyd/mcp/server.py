"""The tools, with the descriptions that a model reads. Each is written for one that has never heard of skyd."""

import asyncio
import inspect
import itertools
from collections.abc import Awaitable
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from skyd import __version__
from skyd.client import Client
from skyd.mcp.fitting import Result, clipped
from skyd.mcp.project import Arguments, Project
from skyd.mcp.work import Progress, Work
from skyd_protocol.errors import InvalidParams, SkydError
from skyd_protocol.records import Summary

_INSTRUCTIONS = """\
skyd finds where Python code is slow, and judges whether a change to it behaves the same and is really faster. Use it
whenever you make Python faster: `profile`, change the hot spot, `check`, and repeat. Claim no gain without the verdict
`faster`. It runs code in a sandboxed copy of the project, with no network. Paths and commands start from the project's
root. Where a message names a flag such as --call, give the argument of that name. If there is none, only the user can
set it."""
_LONGEST_ERROR = 1500

Command = Annotated[str, Field(description="A shell line that runs the project, such as `python report.py`.")]
Target = Annotated[str | None, Field(description="A function, as FILE::NAME or FILE::Class.method.")]
Workload = Annotated[
    str | None,
    Field(
        description="The slow command. Its calls are then the ones that are timed, and its output must stay the same."
    ),
]
Timeout = Annotated[float | None, Field(ge=1, le=1e6, description="The seconds that one run of the command may take.")]
Calls = Annotated[list[str] | None, Field(description="Example calls in Python, such as `dedupe([3, 1, 3])`.")]
Tests = Annotated[list[str] | None, Field(description="Paths for pytest. By default skyd finds the tests itself.")]
Assume = Annotated[
    list[str] | None,
    Field(
        description="Python conditions on the parameters. Give one only if every caller meets it, and tell the user."
    ),
]
Setup = Annotated[str | None, Field(description="Python code to run before the project is imported.")]
Env = Annotated[list[str] | None, Field(description="Environment variables for the code, each as NAME=VALUE.")]
Ref = Annotated[str, Field(description="The `ref` that `evolve` gave.")]


class Tools:
    def __init__(self, project: Project, work: Work) -> None:
        self._project = project
        self._work = work

    async def profile(
        self,
        context: Context[Any, Any],
        command: Command,
        timeout: Timeout = None,
        setup: Setup = None,
        env: Env = None,
    ) -> CallToolResult:
        """Find where a slow Python command spends its time. Call this first, before you change any code.

        It runs the command once, and lists the project's functions by their share of the time, with their numbers of
        calls and their costly lines. Time in a library is charged to the line that called it.
        """
        given = Arguments(command, timeout, flags={"setup": setup, "env": env})
        return await _reply(
            self._work.run("profile", "Profiling", lambda client: self._project.profile(client, given), _told(context))
        )

    async def check(
        self,
        context: Context[Any, Any],
        base: Annotated[str | None, Field(description="A git ref to judge your edits against, such as HEAD.")] = None,
        paths: Annotated[list[str] | None, Field(description="With `base`: judge only the edits in these.")] = None,
        target: Target = None,
        source: Annotated[str | None, Field(description="With `target`: its new definition, with any imports.")] = None,
        workload: Workload = None,
        call: Calls = None,
        tests: Tests = None,
        assume: Assume = None,
        setup: Setup = None,
        env: Env = None,
        timeout: Timeout = None,
    ) -> CallToolResult:
        """Judge whether a change to Python code behaves exactly as before, and whether it is faster.

        Give `base` to judge the edits that you have saved, or `target` and `source` to judge a rewrite that is not in
        the file. Both versions run on the tests' calls and on made-up inputs, and are timed side by side. The verdict
        is `faster`, `same`, `slower`, `different` (with a script that shows it), `failed` or `unverified`. Passing
        tests and a timing of your own are no substitute: only `faster` is a gain.
        """
        given = Arguments(workload, timeout, call, {"tests": tests, "assume": assume, "setup": setup, "env": env})

        def request(client: Client) -> Result:
            if base and not (target or source):
                return self._project.check_change(client, base, paths or [], given)
            if target and source and not (base or paths):
                return self._project.check_rewrite(client, target, source, given)
            raise InvalidParams("Give either `base`, such as HEAD, or both `target` and `source`.")

        return await _reply(self._work.run("check", "Judging", request, _told(context)))

    async def evolve(
        self,
        context: Context[Any, Any],
        target: Target = None,
        workload: Workload = None,
        manual: Annotated[bool, Field(description="Only open the search, for your own candidates.")] = False,
        call: Calls = None,
        tests: Tests = None,
        assume: Assume = None,
        setup: Setup = None,
        env: Env = None,
        timeout: Timeout = None,
        evaluations: Annotated[int | None, Field(description="The most candidates to judge.")] = None,
        time: Annotated[str | None, Field(description="How long to search, such as 90s or 10m.")] = None,
        tokens: Annotated[int | None, Field(description="A cap on the tokens of the user's model.")] = None,
        cost: Annotated[float | None, Field(description="A cap on its cost, in US dollars.")] = None,
    ) -> CallToolResult:
        """Start a search for a faster version of one function (`target`), or of a whole command (`workload` alone).

        Built-in rules write candidates, or else the model that the user has set up for skyd. Each is judged as by
        `check`. Add your own with `submit`. No file changes until `accept`, and the user can watch in their editor.
        """
        flags: dict[str, Any] = {"tests": tests, "assume": assume, "setup": setup, "env": env}
        flags |= {"evaluations": evaluations, "time": time, "tokens": tokens, "cost": cost}
        given = Arguments(workload, timeout, call, flags)

        def request(client: Client) -> Summary:
            return self._project.evolve(client, target, given, manual)

        return await _reply(self._work.run("evolve", "Opening the search", request, _told(context)))

    async def submit(
        self,
        context: Context[Any, Any],
        ref: Ref,
        source: Annotated[str, Field(description="The whole new function, with the imports and helpers that it adds.")],
        target: Annotated[str | None, Field(description="For a command's search: the function, as FILE::NAME.")] = None,
    ) -> CallToolResult:
        """Have your own version of a function judged, as a candidate of a search. No file changes.

        In a search on a whole command, submit one function at a time. Each gain is stacked on the earlier ones.
        """

        def request(client: Client) -> Result:
            return self._project.submit(client, ref, source, target)

        return await _reply(self._work.run("submit", "Judging", request, _told(context)))

    async def status(
        self,
        context: Context[Any, Any],
        ref: Annotated[str | None, Field(description="One that any tool gave. Default: the latest.")] = None,
        stop: Annotated[bool, Field(description="End that work, and do not wait for it.")] = False,
    ) -> CallToolResult:
        """Wait for work that is still under way, and get its result. That of a search has its best diff."""
        ref = ref or self._work.latest_unfinished()
        if ref and ref in self._work:
            if stop:
                await self._work.stop(ref)
            return await _reply(self._work.wait(ref, _told(context)))

        def request(client: Client) -> Summary:
            summary = self._project.search(client, ref)
            return client.stop(summary.ref) if stop else summary

        return await _reply(self._work.run("status", "Reading the search", request, _told(context), only_looks=True))

    async def accept(
        self,
        context: Context[Any, Any],
        ref: Ref,
        candidate: Annotated[str | None, Field(description="Such as c003. Default: the best.")] = None,
    ) -> CallToolResult:
        """Write a search's verified candidate into the project's files, and end the search.

        It refuses one that is not `faster`, or whose function has been edited since the search started.
        """

        def request(client: Client) -> Result:
            return self._project.accept(client, ref, candidate)

        return await _reply(self._work.run("accept", "Checking the files", request, _told(context)))


class _StrictServer(MCPServer[Any]):
    """The SDK ignores an argument that it does not know, and a misspelt `workload` would then go unnoticed."""

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := arguments.keys() - known):
                return _failure(InvalidParams(f"{name} takes no `{min(unknown)}`. It takes: {', '.join(known)}."))
        return await super().call_tool(name, arguments, context)


def serve(folder: Path, wait_seconds: float) -> None:
    work = Work(wait_seconds)
    tools = Tools(Project(folder), work)
    server = _StrictServer("skyd", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    writes = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
    for tool in (tools.profile, tools.check, tools.evolve, tools.submit, tools.status):
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=reads)
    server.add_tool(tools.accept, description=inspect.getdoc(tools.accept), annotations=writes)

    async def run() -> None:
        try:
            await server.run_stdio_async()
        finally:
            work.close()

    asyncio.run(run())


def _told(context: Context[Any, Any]) -> Progress:
    steps = itertools.count(1)

    async def tell(text: str) -> None:
        await context.report_progress(next(steps), message=text)

    return tell


async def _reply(pending: Awaitable[Result]) -> CallToolResult:
    try:
        result = await pending
    except SkydError as error:
        return _failure(error)
    return CallToolResult(content=[TextContent(text=result.text)], structured_content=result.fields)


def _failure(error: SkydError) -> CallToolResult:
    message = clipped(str(error), _LONGEST_ERROR)
    fields = {"error": {"code": error.code, "message": message}}
    return CallToolResult(content=[TextContent(text=message)], structured_content=fields, is_error=True)
