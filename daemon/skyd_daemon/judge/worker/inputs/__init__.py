"""Makes up inputs for a function, from its annotations and from examples of real calls.

No object of the user's exists here. A value is a *recipe*: JSON from which the runner builds it, as described in
`runner/values/formats.py`. A type is a *shape*: a small description from which recipes can be drawn.

    generate.py        Answers the daemon's requests. Start here.

    shapes.py          What a shape is.
    infer.py           Finds shapes from examples. The runner finds them from annotations.
    parameters.py      Combines the two for each parameter.
    preconditions.py   Learns what the original demands, such as a sorted list, and makes inputs comply.
    conditions.py      Lists what a user might assume of an input.
    literals.py        Finds the constants in the code, to try values near them.

    edge_cases.py      Draws small, awkward values of a shape.
    typical.py         Draws ordinary values of a shape, at any size.
    unusual_values.py  Puts in rare values that an annotation allows.
    mixed_types.py     Makes values of different types meet in an example.
    failing_sources.py Gives a lazy function an iterator that fails.
    mutate.py          Varies an example.
    for_branches.py    Changes an input so that it may reach a new branch.
    worst_cases.py     Arranges a large input in ways that are hard on algorithms.
    reshuffle.py       Makes other inputs that cost the same, for timing.
    repeats.py         Makes an example larger with its own items, for timing.
    stretch.py         Repeats one piece of an example's text, for timing.
    twins.py           Makes inputs that a cache may take for an example.
    steps.py           Gives values to the steps that follow a call.
    simplify.py        Shrinks a counterexample.

    recipes.py         Reads and refills recipes.
    paths.py           Finds and replaces a part of an input.
    sizes.py           Names the size of an input.
    render.py          Writes an input as Python.
    seeded.py          Draws from Hypothesis repeatably.

How to draw a new input type
----------------------------

Enums, typed dicts, and classes whose constructors are annotated are drawn already. For any other type, take the first
of these ways that fits. Most need no change in this folder.

1. It is made from a few plain arguments, like `Fraction(1, 3)`. Add a row to `_SAMPLE_ARGUMENTS` in
   `runner/function/shapes.py`, with some values for each argument. That covers annotations. Real examples of it are
   pickled and used as they are. To have them varied, also add it to `_MADE_FROM_ATTRIBUTES` or `_MADE_FROM_ONE_VALUE`
   in `runner/values/recipes.py`. If that one value is a text that must parse, list it in `infer._PARSED_FROM_TEXT` too.
2. A `Kind` from this folder's `shapes.py` can describe it, as one does `Counter[str]`: an instance that is made from a
   mapping. Return that shape from `_library_shape` in `runner/function/shapes.py`.
3. It needs its own way of drawing. Add a member to `Kind`, and return a shape of that kind from `_library_shape`. Then
   give it a case in `edge_cases._Strategies._of` and in `typical.Sampler._value`, which both give recipes. A "made"
   recipe can call any importable function, so a new recipe tag is seldom needed. If one is, describe it in
   `runner/values/formats.py`, build it in `runner/values/recipes.py`, and write it in `render.PythonWriter.of`.

Then add a function that takes the type to `tests/daemon/judge/test_inputs.py`.

Take every random choice from the `rng` that you are given. A search that is resumed or accepted draws its inputs
again from the same seed, and must get the same ones.
"""
