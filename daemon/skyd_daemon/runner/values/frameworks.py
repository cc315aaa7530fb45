"""Says what counts in the objects of Django, SQLAlchemy, database drivers and `unittest.mock`.

These objects lead to their library's whole machinery, which is full of caches that a right rewrite fills differently.
So a model counts by its columns, a query by its rows or its SQL, and the machinery by its name alone. What a call does
through that machinery is seen elsewhere: in the tables (`effects/tables.py`), and in the calls of mocks.
"""

import sys
from collections.abc import Iterator
from typing import Any

from .introspection import is_cached_attribute

# Objects of the classes in these modules are machinery.
_MACHINERY = (
    *("django.apps", "django.conf", "django.core.cache", "django.db.backends", "django.db.models.options"),
    *("django.db.utils", "django.dispatch", "django.template", "django.urls.resolvers", "django.utils.connection"),
    *("django.contrib.admin.sites", "django.core.mail.backends", "django.db.models.fields.related_descriptors"),
    *("sqlalchemy.dialects", "sqlalchemy.engine", "sqlalchemy.event", "sqlalchemy.orm", "sqlalchemy.pool"),
    *("sqlalchemy.ext.asyncio", "_pytest", "pluggy"),
)
_DRIVERS = ("psycopg", "pymysql", "MySQLdb", "asyncpg", "redis")
_DRIVER_MACHINERY = ("connection", "cursor", "pool", "redis")
_DATA_AMONG_MACHINERY = ("Context", "RequestContext", "TemplateResponse", "ResolverMatch", "URL", "RowMapping")
# Objects of these classes say all that counts of them in their `str`.
_TOLD_BY_STR = (
    *("django.db.models.fields.Field", "django.db.models.manager.BaseManager", "django.utils.functional.Promise"),
    *("django.db.models.options.Options", "sqlalchemy.orm.attributes.QueryableAttribute"),
)
_QUERIES = ("django.db.models.query.QuerySet", "django.db.models.query.RawQuerySet", "sqlalchemy.orm.query.Query")
_RESULTS = ("sqlalchemy.engine.result.Result", "sqlalchemy.engine.result.FilterResult")
_DJANGO_MODEL = "django.db.models.base.Model"
_DJANGO_BOOKKEEPING = ("_state", "_prefetched_objects_cache", "_django_version")
_SQLALCHEMY_STATE = "_sa_instance_state"
_MOCK_BOOKKEEPING = ("_mock_", "_spec_", "method_calls", "_is_coroutine", "__code__")

_ancestors_by_class: dict[type, frozenset[str]] = {}


def _is_a(value: Any, *class_names: str) -> bool:
    """This goes by name, so that it neither imports a library nor asks a lazy object for its class."""
    kind = type(value)
    if kind not in _ancestors_by_class:
        _ancestors_by_class[kind] = frozenset(f"{base.__module__}.{base.__qualname__}" for base in kind.__mro__)
    return not _ancestors_by_class[kind].isdisjoint(class_names)


def is_mock(value: Any) -> bool:
    return _is_a(value, "unittest.mock.NonCallableMock", "mock.mock.NonCallableMock")


def mock_name(mock: Any) -> str:
    return str(mock._extract_mock_name())


def is_query(value: Any) -> bool:
    """Whether it gives rows when it is iterated."""
    return _is_a(value, *_QUERIES, *_RESULTS)


def rows_of(query: Any) -> Iterator[Any]:
    """The query runs only once the first row is asked for."""
    yield from query


def machinery_text(value: Any) -> str | None:
    """Return the text that stands for an object which is not to be looked into, or None for any other object."""
    kind: type = type(value)
    if kind.__module__ == "builtins":
        return None
    if is_mock(value):
        return f"<the mock {mock_name(value)}>"
    if _is_a(value, "django.db.models.manager.BaseManager") and vars(value).get("model") is None:
        return f"<{kind.__name__}>"
    if _is_a(value, *_TOLD_BY_STR):
        return f"<{kind.__name__} {value}>"
    if _is_a(value, "django.db.models.sql.query.Query", "sqlalchemy.sql.elements.ClauseElement"):
        return f"<{kind.__name__} {_sql_of(value)}>"
    if _is_a(value, "sqlalchemy.sql.schema.MetaData"):
        return f"<the tables {', '.join(value.tables)}>"
    return f"<{kind.__name__}>" if is_known_by_name_only(value) else None


def is_known_by_name_only(value: Any) -> bool:
    """Whether it is machinery, so that any two of its class are written alike."""
    kind = type(value)
    if _is_a(value, *_TOLD_BY_STR, "sqlalchemy.sql.elements.ClauseElement"):
        return False
    if _is_a(value, "sqlalchemy.orm.instrumentation.ClassManager"):  # it is a dict too
        return True
    if str(kind.__module__).startswith(_DRIVERS):
        return kind.__name__.lower().endswith(_DRIVER_MACHINERY)
    is_data = kind.__name__ in _DATA_AMONG_MACHINERY or _is_a(value, "sqlalchemy.engine.row.Row")
    if is_data or is_query(value) or issubclass(kind, (list, dict, set, BaseException)):
        return False
    return str(kind.__module__).startswith(_MACHINERY)


def _sql_of(statement: Any) -> str:
    try:
        if hasattr(statement, "compile"):
            compiled = statement.compile()
            return f"{compiled} {compiled.params or ''}".strip()
        return str(statement)
    except Exception as error:  # noqa: BLE001 - Django raises for a query that can have no rows
        return type(error).__name__


def framework_parts(value: Any, may_load: bool) -> dict[str, Any] | None:
    """Return what a caller could notice of a model, a row or a mock, by name, or None for any other object.

    Which related objects a model has loaded is left out, since loading them in one go is the very thing to allow.
    With `may_load`, SQLAlchemy reads the columns that it has let expire, as it would for the caller.
    """
    if is_mock(value):
        return {name: part for name, part in vars(value).items() if not name.startswith(_MOCK_BOOKKEEPING)}
    if _is_a(value, _DJANGO_MODEL):
        return _django_model_parts(value)
    if _is_a(value, "sqlalchemy.engine.row.Row"):
        return {"": tuple(value), "fields": value._fields}
    if _is_a(value, "sqlalchemy.engine.row.RowMapping"):
        return {"": dict(value)}
    if _is_a(value, "django.db.models.query.QuerySet"):
        return {"": value.query}
    if _is_a(value, "sqlalchemy.orm.query.Query"):
        return {"": value.statement}
    if _is_a(value, *_QUERIES, *_RESULTS):
        return {}
    if _SQLALCHEMY_STATE in own_attributes(value):
        return _sqlalchemy_model_parts(value, may_load)
    return None


def loaded_parts(value: Any) -> dict[str, Any]:
    """Return the objects that a model, a query or a mock has at hand, and that `framework_parts` leaves out."""
    attributes = own_attributes(value)
    if is_mock(value):
        return {**attributes["_mock_children"], "return_value": attributes.get("_mock_return_value")}
    if _is_a(value, _DJANGO_MODEL):
        return {**value._state.fields_cache, **attributes.get("_prefetched_objects_cache", {})}
    if _is_a(value, *_QUERIES):
        return {"rows": attributes.get("_result_cache")}
    if _SQLALCHEMY_STATE in attributes:
        return {name: part for name, part in attributes.items() if name != _SQLALCHEMY_STATE}
    return {}


def own_attributes(value: Any) -> dict[str, Any]:
    """Return an object's `__dict__`, without running any code of its class."""
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except Exception:  # noqa: BLE001 - it has none, or it is a proxy for nothing yet
        return {}
    return attributes if type(attributes) is dict else {}


def _uncached_attributes(model: Any) -> list[tuple[str, Any]]:
    kind: type = type(model)
    return [(name, vars(model)[name]) for name in sorted(vars(model)) if not is_cached_attribute(kind, name)]


def _django_model_parts(model: Any) -> dict[str, Any]:
    parts = {name: part for name, part in _uncached_attributes(model) if name not in _DJANGO_BOOKKEEPING}
    # No column tells of a related object that has yet to be saved.
    for name, related in sorted(model._state.fields_cache.items()):
        if related is not None and related._state.adding:
            parts[name] = related
    if model._state.adding:
        parts["is saved"] = False
    return parts


def _sqlalchemy_model_parts(model: Any, may_load: bool) -> dict[str, Any]:
    """What is set on a model that a session holds ends up in the tables, and is compared there."""
    state = vars(model)[_SQLALCHEMY_STATE]
    parts = {name: part for name, part in _uncached_attributes(model) if name != _SQLALCHEMY_STATE}
    if state.has_identity:
        for relationship in state.mapper.relationships:
            parts.pop(relationship.key, None)
    if state.persistent:
        for column in state.mapper.column_attrs:
            parts.pop(column.key, None)
            if may_load:
                parts[column.key] = _column_of(model, column.key)
    else:
        parts["is in a session"] = state.pending
    return dict(sorted(parts.items()))


def has_unloaded_columns(value: Any) -> bool:
    state = own_attributes(value).get(_SQLALCHEMY_STATE)
    return state is not None and any(column.key not in vars(value) for column in state.mapper.column_attrs)


def _column_of(model: Any, name: str) -> Any:
    try:
        return getattr(model, name)
    except Exception as error:  # noqa: BLE001 - its row has gone, or the session has failed
        return type(error)


def open_sessions() -> list[Any]:
    """Return SQLAlchemy's sessions."""
    module = sys.modules.get("sqlalchemy.orm.session")
    return list(module._sessions.values()) if module else []


def related_keys(value: Any) -> dict[str, list[str]]:
    """For a model that is stored, return the keys of the related models that it has loaded, by relation."""
    if _is_a(value, _DJANGO_MODEL):
        loaded = loaded_parts(value)
    elif _SQLALCHEMY_STATE in own_attributes(value) and vars(value)[_SQLALCHEMY_STATE].has_identity:
        relations = [relation.key for relation in vars(value)[_SQLALCHEMY_STATE].mapper.relationships]
        loaded = {name: vars(value)[name] for name in relations if name in vars(value)}
    else:
        return {}
    return {name: sorted(map(model_key, _models_in(related))) for name, related in loaded.items()}


def model_key(model: Any) -> str:
    if _is_a(model, _DJANGO_MODEL):
        return f"{type(model).__name__} {model.pk}"
    identity = vars(model)[_SQLALCHEMY_STATE].identity or ("new",)
    return f"{type(model).__name__} {', '.join(map(str, identity))}"


def _models_in(related: Any) -> list[Any]:
    if _is_a(related, *_QUERIES):
        related = related._result_cache or []
    if issubclass(type(related), dict):
        return list(related.values())
    if issubclass(type(related), (list, set)):
        return list(related)
    return [] if related is None else [related]
