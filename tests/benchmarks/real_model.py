"""greedy, topk and independent sampling with a real model on loopback, on five slow functions at equal calls."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.daemon import Skyd

SEARCHES = ("greedy", "topk", "independent")
FUNCTIONS = {
    "common": """
def common(left: list[int], right: list[int]) -> list[int]:
    found = []
    for item in left:
        if item in right and item not in found:
            found.append(item)
    return found
""",
    "tally": """
def tally(words: list[str]) -> dict[str, int]:
    counts = {}
    for word in words:
        counts[word] = words.count(word)
    return counts
""",
    "running_totals": """
def running_totals(amounts: list[int]) -> list[int]:
    totals = []
    for end in range(len(amounts)):
        totals.append(sum(amounts[: end + 1]))
    return totals
""",
    "best_profit": """
def best_profit(prices: list[int]) -> int:
    best = 0
    for buy in range(len(prices)):
        for sell in range(buy + 1, len(prices)):
            best = max(best, prices[sell] - prices[buy])
    return best
""",
    "equal_pairs": """
def equal_pairs(values: list[int]) -> int:
    pairs = 0
    for one in range(len(values)):
        for other in range(one):
            pairs += values[one] == values[other]
    return pairs
""",
}


def searched(rpc, folder, name, search, asked):
    path = folder / f"{name}.py"
    path.write_text(text := FUNCTIONS[name].lstrip())
    problem = {"kind": "function", "path": str(path), "text": text, "python": sys.executable, "name": name}
    models = [{"name": asked.model, "apiBase": asked.api_base, "maxTokens": asked.max_tokens}]
    ref = rpc.call("start", problem=problem, models=models, search=search, budget={"iterations": asked.calls})["ref"]
    summary = rpc.call("finish", ref=ref)
    assert summary["state"] == "done", summary["reason"]
    calls = sum(each["type"] == "agentAnswered" for each in rpc.history(ref))
    right = sum(each["valScore"] is not None for each in rpc.call("candidates", ref=ref)[1:])
    return f"{summary['best']['valScore']:.3g}× ({right} of {calls})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", required=True, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--calls", type=int, default=4, help="for each search")
    parser.add_argument("--max-tokens", type=int, default=160, help="for each reply")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        skyd, project = Skyd(Path(folder)), Path(folder, "project")
        project.mkdir()
        try:
            skyd.start()
            with closing(skyd.connect()) as rpc:
                print("Best verified speedup (distinct correct candidates, of calls)")
                print("| Function", *SEARCHES, sep=" | ", end=" |\n")
                for name in FUNCTIONS:
                    cells = [searched(rpc, project, name, each, asked) for each in SEARCHES]
                    print(f"| `{name}`", *cells, sep=" | ", end=" |\n", flush=True)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
