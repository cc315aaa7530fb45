"""Installs each peer in an environment of its own, and says how each tool is given the same work."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import installed

PEERS = {"skydiscover": "0.1.0", "openevolve": "0.4.0", "hillclimb": "0.8.2"}
FOLDER = installed.ROOT / ".peers"

_CLIMB = """
import json, sys
from pathlib import Path
import hillclimb
from hillclimb import catalog
from hillclimb.config import Config

config = Config()
config.paths.runtime_python = Path(sys.executable)
budget = hillclimb.Budget(evaluations=int(sys.argv[1]))
settings = {"climber": catalog.climber("greedy"), "budget": budget, "agent": "toy", "config": config}
found = hillclimb.run(hillclimb.Problem("problem"), **settings)
scores = [each.val_score for each in found.candidates if each.val_score is not None]
print(json.dumps({"evaluations": found.spend.evaluations, "best": found.best.val_score, "scores": scores}))
"""


def install():
    """The only step that uses the network, and only the first time."""
    for name, version in PEERS.items():
        if not command(name).exists():
            python = installed.python("3.12") if name == "hillclimb" else sys.executable
            subprocess.run([python, "-m", "venv", FOLDER / name], check=True)
            subprocess.run([FOLDER / name / "bin/pip", "install", "--quiet", f"{name}=={version}"], check=True)


def command(tool):
    if tool == "skyd":
        return Path(sys.executable).with_name("skyd")
    return FOLDER / tool / "bin" / (tool if tool == "hillclimb" else f"{tool}-run")


def with_a_model(tool, folder, url, iterations, checkpoints=True):
    """Every tool reads the same config. It leaves all at the defaults, but asks for whole programs, as are sent."""
    edits = "diff_based_evolution" if tool == "openevolve" else "diff_based_generation"
    endpoint = {"api_base": url, "api_key": "none"}  # SkyDiscover heeds only a model's own
    config = {edits: False, "llm": {**endpoint, "models": [{"name": "scripted", "weight": 1, **endpoint}]}}
    (folder / "config.yaml").write_text(json.dumps(config | ({} if checkpoints else {"checkpoint_interval": 10**9})))
    common = ["seed.py", "evaluator.py", "-c", "config.yaml", "-i", iterations, "-o", "out"]
    return [command(tool), *["run"] * (tool == "skyd"), *common]


def climbing(evaluations):
    """hillclimb's agent that needs no model, with solutions run by its own interpreter, so that it fetches nothing."""
    return [FOLDER / "hillclimb/bin/python", "-c", _CLIMB, evaluations]
