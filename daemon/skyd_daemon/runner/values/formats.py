"""The two JSON formats in which Python values pass between processes.

The user's objects exist only in the runner, and no other process may run their code or unpickle them. So an argument
travels to the runner as a *recipe*, which says how to build it, and a result travels back as a *tree*, which says
what it looked like.

Recipes
-------

The worker generates and varies recipes, and `recipes.build` turns them into objects. None, booleans, numbers, strings
and lists stand for themselves. Any other value is a JSON object whose first key, its *tag*, says what it is:

    {"tuple": [items]}                            likewise "set", "frozenset", "deque" and "iter"
    {"dict": [[key, value], ...]}
    {"bytes": "latin-1 text"}
    {"name": "module:Qualified.name"}             a class, function or enum member
    {"new": class, "with": pairs}                 an instance, from its constructor's arguments by name
    {"object": class, "with": pairs}              an instance, from its attributes, without calling its constructor
    {"blank": class}                              the `self` that `__init__` is given
    {"fixed": recipe}                             an object with private state, which is never varied
    {"made": callable, "with": pairs}             a standard-library value, from positional arguments
    {"array": nested lists, "dtype": text}        a NumPy array
    {"series": [items], "dtype": text}            a pandas Series
    {"frame": [rows], "dtype": [[column, text], ...]}                  a pandas DataFrame
    {"deep": JSON text, "core": recipe, "times": n, "shown": text}     a deeply nested value
    {"pickle": base64, "shown": text}                                  anything else that can be pickled
    {"joint": base64, "part": parameter, "shown": text}                one of several arguments that share an object
    {"replay": [example, call number, parameter], "shown": text}       the rest, got by running the example again
    {"live": name, "shown": text}                                      an object of the test in which the call is made

- `pairs` is a list of `[name, recipe]`. A whole input is such a list too, with a pair for each parameter.
- An input that is made within a test has one more pair, `["*site", {"site": number, "shown": text}]`.
- "shown" is what a person is shown in place of a recipe that cannot be read. With `"is_source": true` it can be run.
- A series or frame has the default index. With `"backwards": true` the labels are reversed, as after sorting. Its
  dates and durations are written as integers.
- "deep" is built by putting the core in place of the `{"hole": null}` in the text, then the result of that, and so
  on, n times. Written out in full, it would be nested too deeply for a JSON parser.

Trees
-----

`trees.Writer` writes them, and `tolerance.FloatTolerance` says whether two are the same. None, booleans, floats,
strings and 64-bit integers stand for themselves. Any other value is a node, `[form, type name, parts]`:

    form      parts
    "seq"     the items, in order                       ["seq", "list", [1, 2]]
    "set"     the items, sorted                         ["set", "frozenset", [1, 2]]
    "map"     keys and values, alternating              ["map", "dict", ["a", 1]]
    "object"  attribute names and values, alternating   ["object", "shop:Point", ["x", 1, "y", 2]]
    "text"    one string that describes the value       ["text", "bytes", "b'ab'"]
    "alias"   the number of a mutable object that was written earlier, counting from 0
    "opaque"  the repr of a value that cannot be looked into, and so cannot be compared

A part of an object that has no name, such as a constructor's argument, gets the name "".
"""

from typing import Any, TypeAlias

Scalar: TypeAlias = bool | int | float | str | None

Tagged: TypeAlias = dict[str, Any]
"""A recipe that is a JSON object. The types of its values depend on its tag."""

Recipe: TypeAlias = "Scalar | list[Recipe] | Tagged"
"""How to build one value."""

Pairs: TypeAlias = list[Any]
"""A list of two-item lists: `[name, recipe]`, or in a dict `[recipe, recipe]`. JSON has no tuple to type them by."""

Node: TypeAlias = list[Any]
"""A tree that is not a scalar: `[form, type name, parts]`. The type of the parts depends on the form."""

Tree: TypeAlias = Scalar | Node
"""What one value looked like."""
