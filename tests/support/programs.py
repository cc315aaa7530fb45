"""Small problems for whole programs, whose scores a test can dictate."""

import json
import random
import textwrap
from pathlib import Path

from skyd import Action
from tests.support.model import fenced

EVALUATOR = """
import runpy

def evaluate(path):
    return runpy.run_path(path)["RESULT"]
"""
"""Scores a program as whatever its `RESULT` says."""


def write(name, text, folder=Path()):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def scoring(score, **metrics):
    return f"RESULT = { ({'combined_score': score} | metrics)!r}\n"


def long_program(number):
    """About 2 kB, each a little unlike the others."""
    rng = random.Random(number)
    body = "".join(f"def step_{line}(x):\n    return x * {rng.random():.6f} + {line}\n" for line in range(45))
    return body + scoring(rng.random(), size=rng.random())


def counting(number, _):
    """A model's replies, each better than the last."""
    return fenced(scoring(number))


def strategy(parent="max(self.programs, key=lambda each: each.score)", label=None, note=""):
    """A selection strategy, as a model would write one for evox."""
    return (
        f"import random  # {note}\n"
        "class Strategy:\n"
        "    def __init__(self):\n"
        "        self.programs = []\n"
        "    def add(self, program):\n"
        "        self.programs.append(program)\n"
        "    def sample(self, k):\n"
        f"        return {parent}, {label!r}, self.programs[-k:]\n"
    )


def advice_for(prompt, number=0):
    """A sound reply, if the prompt asks for advice."""
    if "Ideas wanted" in prompt:
        return json.dumps([{"idea": f"idea {number}{each}", "description": "Do it."} for each in "abc"])
    if "Write two short instructions" in prompt:
        return json.dumps({"diverge": "Go far.", "refine": "Stay near."})
    if "Write a better strategy" in prompt:
        return fenced(
            strategy("max(random.choices(self.programs, k=9), key=lambda each: each.score)", "refine", number)
        )
    return None


def inject(climber, source, **more):
    return climber.run(Action("inject", source=source, **more)).candidate


def served_by(model):
    return {"model": "scripted", "api_base": model.url}


def folder_problem(manifest="", name="problem", **files):
    """A folder whose solutions write `answer`, which its scorer reports. `score_py` stands for `score.py`."""
    scorer = "import os, shutil\nshutil.copy('answer', os.environ['HILLCLIMB_RESULT'])\n"
    keys = {"metric": "points", "higher_is_better": "true", "score": "score.py"}
    manifest = textwrap.dedent(manifest)
    defaults = "".join(f"{key}: {value}\n" for key, value in keys.items() if f"{key}:" not in manifest)
    write(f"{name}/problem.yaml", defaults + manifest)
    for file, text in ({"description_md": "Get points.", "score_py": scorer} | files).items():
        write(f"{name}/{'.'.join(file.rsplit('_', 1))}", text)
    return name


def answering(value):
    return f"open('answer', 'w').write({str(value)!r})\n"


def evaluator_problem(folder, evaluator=EVALUATOR, seed="RESULT = {'combined_score': 1.5}\n", **more):
    return {"kind": "evaluator", "path": str(write("evaluator.py", evaluator, folder)), "seed": seed, **more}


def injected(rpc, ref, source):
    return rpc.call("run", ref=ref, action={"operator": "inject", "source": source})


def stepped(rpc, *sources, seed=None, evaluations=10, **more):
    """A search that waits for a step, into which these were injected: each a source, or one with its parent's id."""
    problem = {"kind": "evaluator", "path": str(write("evaluator.py", EVALUATOR).resolve()), "seed": seed or scoring(1)}
    ref = rpc.call("start", problem=problem, budget={"evaluations": evaluations}, stepped=True, **more)["ref"]
    for each in sources:
        source, parent = (each, None) if isinstance(each, str) else each
        rpc.call("run", ref=ref, action={"operator": "inject", "source": source, "targetId": parent})
    return ref
