"""Reads the trace of a call's statements, and tells whether they did anything that a snapshot would not show.

The server names the kind of each statement that it completes. What a statement may set off besides is found by name:
through the functions, views, triggers and defaults that it mentions, and those that they mention. That errs on the side
of finding too much.
"""

import collections
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .libpq import Connection
from .snapshot import json_rows, reading

_WRITES = {"INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "TRUNCATE TABLE", "CALL"}
_QUERIES = {*_WRITES, "SELECT", "FETCH", "MOVE", "SHOW", "EXPLAIN", "DECLARE CURSOR", "LOCK TABLE"}
_BOOKKEEPING = {
    *("BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE"),
    *("CLOSE CURSOR", "CLOSE CURSOR ALL", "DEALLOCATE", "DEALLOCATE ALL"),
}
_SETTINGS = {"SET", "RESET", "SET CONSTRAINTS"}
_SETTING_FUNCTION = "set_config"
# The server calls these volatile. But they change nothing, or only rows and sequences, or only until the commit.
_HARMLESS_FUNCTIONS = re.compile(
    r"(next|curr|last|set)val|random\w*|gen_random_\w+|gen_salt|uuid\w+|clock_timestamp|timeofday|pg_sleep\w*"
    r"|pg_(try_)?advisory_xact_lock\w*|pg_\w+_size|moddatetime|tsvector_update_trigger\w*|suppress_redundant_\w+"
)

_MESSAGE_START = re.compile(r"^[FB]\t\d+\t(\w+)\t? ?", re.MULTILINE)
_QUOTED = re.compile(r'"([^"]*)"')
_WORD = re.compile(r"[\w$]+")
_SET_FOR_TRANSACTION = re.compile(r"\bset\s+(local|transaction|constraints)\b", re.IGNORECASE)
_UNSEEN_IN_SQL = re.compile(r"""(?:^"|;)\s*(execute)\b|\b(copy)\b.*\b(?:program|to\s*')""", re.IGNORECASE | re.DOTALL)
_UNSEEN_IN_ROUTINE = re.compile(
    r"\b(notify|listen|create|alter|drop|grant|revoke|refresh|execute|copy|comment(?=\s+on\b))\s", re.IGNORECASE
)

# Each row has a name, the text that is run when it is mentioned, and whether that takes a write. A null text is code
# that cannot be read. A definition is cut after its CREATE.
_ROUTINES = """
    select json_build_array(proname, case when lanname in ('sql', 'plpgsql') then
        substr(pg_get_functiondef(p.oid), 7) end, false)
    from pg_proc p join pg_language l on l.oid = prolang
    where prokind in ('f', 'p') and 'internal'::regtype <> all(proargtypes)
        and case when lanname in ('sql', 'plpgsql') then p.oid >= 16384 else provolatile = 'v' end
    union all select json_build_array(relname, null, false) from pg_class where relkind = 'f'
    union all select json_build_array(relname, proname, true)
    from pg_trigger join pg_class c on c.oid = tgrelid join pg_proc p on p.oid = tgfoid where not tgisinternal
    union all select json_build_array(relname, substr(pg_get_ruledef(r.oid), 7), ev_type <> '1')
    from pg_rewrite r join pg_class c on c.oid = ev_class where c.oid >= 16384
    union all select json_build_array(relname, pg_get_expr(adbin, adrelid), true)
    from pg_attrdef join pg_class c on c.oid = adrelid
"""


@dataclass(frozen=True)
class Statements:
    """What was asked on one connection."""

    texts: list[str]
    tags: collections.Counter[str]
    """How many statements of each kind were completed, by the server's name for the kind."""
    errors: int
    has_unknown_text: bool

    @classmethod
    def from_trace(cls, trace: str, prepared_before: Mapping[str, str]) -> "Statements":
        texts = []
        tags: collections.Counter[str] = collections.Counter()
        errors = 0
        has_unknown_text = False
        parsed = set()
        _, *parts = _MESSAGE_START.split(trace)
        for kind, body in zip(parts[::2], parts[1::2], strict=True):
            if kind == "Query":
                texts.append(body)
            elif kind == "Parse":
                name, _, sql = body.removeprefix('"').partition('" ')
                parsed.add(name)
                texts.append(sql)
            elif kind == "Bind" and (name := _QUOTED.findall(body)[1]) not in parsed:
                has_unknown_text |= name not in prepared_before
                texts.append(prepared_before.get(name, ""))
            elif kind == "CommandComplete":
                tags[body.strip('"\n 0123456789')] += 1
            elif kind == "ErrorResponse":
                errors += 1
            elif kind == "FunctionCall":  # this is how large objects are used
                has_unknown_text = True
        return cls(list(dict.fromkeys(texts)), tags, errors, has_unknown_text)

    @property
    def count(self) -> int:
        return self.errors + sum(count for tag, count in self.tags.items() if tag not in _BOOKKEEPING)

    @property
    def leaves_savepoint(self) -> bool:
        return self.tags["SAVEPOINT"] > self.tags["RELEASE"]

    def unseen_effect(self, are_settings_its_own: bool, is_in_transaction: bool) -> str | None:
        """Say what these statements themselves do that is not compared, in words that follow the function's name.

        `are_settings_its_own` is for a connection that the call opened or closed.
        """
        if self.has_unknown_text:
            return "uses a large object in PostgreSQL, or a statement whose text skyd did not see"
        for tag in sorted(self.tags.keys() - _QUERIES - _BOOKKEEPING - _SETTINGS):
            return f"runs {tag} in PostgreSQL, whose effect skyd does not compare"
        for text in self.texts:
            if found := _UNSEEN_IN_SQL.search(text):
                return f"runs {(found[1] or found[2]).upper()} in PostgreSQL, whose effect skyd does not compare"
        settings = sum(self.tags[tag] for tag in _SETTINGS)
        ended = 0 if is_in_transaction else sum(len(_SET_FOR_TRANSACTION.findall(text)) for text in self.texts)
        if settings > ended and not are_settings_its_own:
            return "changes the settings of a connection to PostgreSQL, which skyd does not compare"
        return None

    def unseen_routine(
        self, connection: Connection, changed_tables: Iterable[str], are_settings_its_own: bool
    ) -> str | None:
        """Likewise for the code in the database that they may set off, which is read through `connection`."""
        with reading(connection):
            routines = json_rows(connection, _ROUTINES)
        changed_words = _words_in(" ".join(changed_tables))
        has_written = bool(changed_words) or not _WRITES.isdisjoint(self.tags)
        waiting = [
            (name, text)
            for name, text, takes_write in routines
            if has_written or not takes_write
            if text or not (_HARMLESS_FUNCTIONS.fullmatch(name) or (name == _SETTING_FUNCTION and are_settings_its_own))
        ]
        words = _words_in(" ".join(self.texts)) | changed_words
        while reached := [routine for routine in waiting if _words_in(routine[0]) <= words]:
            for name, text in reached:
                if text is None or _UNSEEN_IN_ROUTINE.search(text):
                    return f"uses {name} in PostgreSQL, whose effect skyd does not compare"
                words |= _words_in(text)
                waiting.remove((name, text))
        return None


def _words_in(sql: str) -> set[str]:
    return set(_WORD.findall(sql.lower()))
