"""The job that finds what a rewrite may change besides its function: the private helpers and the constants it uses."""

from collections.abc import Iterator

from ..function.load import LoadedFunction
from ..messages.changes import FindHelpers, Helper
from .definitions import Kind
from .tree import Tree
from .uses import members_of, used_by

_MOST_HELPERS = 60


def find_helpers(target: LoadedFunction, job: FindHelpers) -> Iterator[Helper]:
    request = target.request
    tree = Tree(request.root, [request.file, *job.files], request.overlay)
    function, *also = map(tree.find, [f"{request.file}::{request.name}", *job.also])
    found = [definition for named in filter(None, also) for definition in (named, *members_of(named, tree))]
    users = [*filter(None, [function]), *found]
    for user in users:  # the list grows meanwhile
        for used in used_by(user, tree):
            is_constant = used.kind is Kind.VALUE and used.short_name.isupper()
            if used not in users and len(found) < _MOST_HELPERS and (is_constant or not tree.is_public(used)):
                new = [definition for definition in (used, *members_of(used, tree)) if definition not in users]
                found += new
                users += new
    for definition in found:
        if definition.kind in (Kind.FUNCTION, Kind.VALUE) and len(definition.nodes) == 1 and not definition.guards:
            yield Helper(definition.file, definition.name, definition.text)
