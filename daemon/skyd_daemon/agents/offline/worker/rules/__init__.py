"""The offline rewrite rules, with one family of related rules in each module.

To add a rule:

1. Write it in a new module here, or in the module of its family. `extremes.py` is the shortest one to copy. Open the
   module with a before-and-after example, and say when the rewrite is safe.
2. List it in `RULES`, in `../apply_rules.py`. Rules are tried in that order.
3. Add a row to `REWRITES`, in `tests/daemon/agents/test_offline.py`: a function body, the body that the rule should
   offer for it, and any import. The tests then check that the rule writes exactly that, does not depend on variable
   names, loses no comment, and runs out when it is applied to its own output.
4. List it in the table of rules in `docs/reference/functions.md`.

A rule is a generator. It receives a `Scope`, which holds the function as a LibCST tree and answers questions about it,
such as which loops are around a node or which name is unused. It yields an `Idea` for each rewrite that it can offer:
a summary for the user, the nodes to replace, any statements to insert, and any imports or constants to add.

    def sum_of_generator(scope: Scope) -> Iterator[Idea]:
        for call in scope.all(cst.Call):
            if code(call.func) == "sum" and len(call.args) == 1 and isinstance(call.args[0].value, cst.ListComp):
                generator = code(call.args[0].value)[1:-1]
                yield Idea("sum without building a list", {call: cst.parse_expression(f"sum({generator})")})

`code`, from `source/names.py`, gives a node's text. `../syntax.py` matches and builds common pieces of code, and
`../mutation.py` tells whether some code may change a value.
Indentation, the comments on replaced code and the placing of imports are handled for the rule.

A rule may guess. It cannot know the types of values, and it need not prove its rewrite right: the judge runs every
rewrite against the original, so a wrong guess costs one attempt. Where a simple rewrite is wrong only in an edge case,
yield the simple one first and a more careful one after it. Change one thing in each idea, since the search combines
them by applying the rules again to the rewrites that it keeps.
"""
