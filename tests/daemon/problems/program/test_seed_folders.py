"""A folder as the seed."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from skyd_daemon.agents import replies
from skyd_daemon.errors import Unusable
from skyd_daemon.problems.program.seed_folder import replied
from skyd_protocol import folders
from skyd_protocol.specs import SeedFolder
from tests.support.model import fenced
from tests.support.programs import long_program, write

EVALUATOR = """
import os, subprocess

def evaluate(folder):
    assert open(os.path.join(folder, "weights.bin"), "rb").read() == b"\\xff\\0"
    return {"combined_score": float(subprocess.check_output(["./run.sh"], cwd=folder))}
"""
PARENT = folders.joined({"a.py": "A = 1\n", "lib/b.py": "# EVOLVE-BLOCK-START\nB = 1\n# EVOLVE-BLOCK-END\n"})
FOLDER = SeedFolder("/seed", edit=("*.py",), fixed={"main.py": "cGFzcwo="})


@pytest.fixture
def seed(script):
    write("evaluator.py", EVALUATOR)
    write("seed/run.sh", "#!/bin/sh\ncat numbers/*.txt | awk '{ sum += $1 } END { print sum }'\n").chmod(0o755)
    write("seed/numbers/one.txt", "1.5\n"), write("seed/numbers/two.txt", "-2.5\n")
    write("seed/.env", "PASSWORD=hunter2hunter2\n")
    Path("seed/weights.bin").write_bytes(b"\xff\0")


def files_after(reply):
    return replied(FOLDER, PARENT, replies.blocks_of_files(reply, PARENT, cut_off=False))


@pytest.mark.parametrize(
    ("reply", "changes"),
    [
        (fenced("# skyd: file a.py\nA = 2\n"), {"a.py": "A = 2\n"}),
        ("# skyd: file c.py\n" + fenced("C = 3\n"), {"c.py": "C = 3\n"}),
        ("<<<<<<< SEARCH\nA = 1\n=======\nA = 2\n>>>>>>> REPLACE", {"a.py": "A = 2\n"}),
        ("Not needed.\n# skyd: delete a.py\n", {"a.py": None}),
        (fenced("# skyd: file main.py\npass\n\n# skyd: file a.py\nA = 1\n\n"), {}),
    ],
)
def test_a_reply_edits_adds_or_deletes_files_and_the_rest_stay(reply, changes):
    expected = folders.files_in(PARENT) | changes
    assert files_after(reply) == {name: text for name, text in expected.items() if text is not None}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("A = 2\n", "names no file"),
        ("# skyd: file ../up.py\n", "no plain path"),
        ("# skyd: file /tmp/up.py\n", "no plain path"),
        ("# skyd: file main.py\nprint(9)\n", "may not change"),
        ("# skyd: file notes.txt\n", "must match"),
        ("# skyd: file a.py/inner.py\n", "is a file"),
        ("# skyd: delete lib/b.py\n", "may not be deleted"),
    ],
)
def test_a_reply_that_goes_too_far_is_refused(code, reason):
    with pytest.raises(Unusable, match=reason):
        files_after(fenced(code))


def test_a_models_files_are_run_exported_and_patched(skyd, seed, model):
    model.says("No.", "# skyd: delete numbers/two.txt\n" + fenced("# skyd: file numbers/three.txt\n3\n"))
    summary = skyd.json("run", "seed", "evaluator.py", "--edit", "numbers", "-i", 2, "-o", "out", *model.flags)

    assert summary["best"]["valScore"] == 4.5
    assert "awk" in model.prompts[0]
    assert "The goal is a program in a folder whose" in model.prompts[0]
    assert not skyd.has_stored("hunter2")
    assert "held no code.\nNo." in skyd.run("show", summary["ref"], "--refused").stdout
    skyd.run("export", summary["ref"], "-o", "best")
    patch = skyd.run("export", summary["ref"]).stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd="seed", check=True)
    for folder in ("best", "out/best/program", "seed"):
        assert subprocess.check_output(["./run.sh"], cwd=folder) == b"4.5\n"


@pytest.mark.slow
@pytest.mark.parametrize("agent", [[], ["--agent-command", "echo 7 > numbers/new.txt; rm numbers/two.txt"]])
def test_the_offline_agent_and_a_command_work_on_it(skyd, seed, agent):
    flags = ["--edit", "*.txt", "--evaluations", 1 if agent else 12, *agent]
    score = skyd.json("run", "seed", "evaluator.py", *flags)["best"]["valScore"]
    assert score == 8.5 if agent else score > -1


@pytest.mark.slow
def test_a_file_that_does_not_change_is_stored_once_and_goes_with_its_search(own_skyd, script):
    write("seed/big.py", long_program(0)), write("seed/x.py", "X = 1.0\n")
    write("evaluator.py", "def evaluate(folder):\n    return {'combined_score': len(open(folder + '/x.py').read())}\n")
    flags = ["--agent-command", "echo '#' >> x.py", "-s", "topk", "--evaluations", 4]
    ref = own_skyd.json("run", "seed", "evaluator.py", *flags)["ref"]

    def large_pieces():
        with closing(sqlite3.connect(own_skyd.home / "journal.sqlite")) as journal:
            return journal.execute("SELECT count(*) FROM pieces WHERE length(body) > 500").fetchone()[0]

    assert large_pieces() == 1
    own_skyd.run("rm", ref, "--yes")
    assert large_pieces() == 0


@pytest.mark.slow
def test_a_seed_from_afar_keeps_its_secrets_and_a_reply_stays_inside_it(skyd, script, model):
    block = "# EVOLVE-BLOCK-START\n{}\n# EVOLVE-BLOCK-END\n"
    write("far/x.py", block.format("X = 1")), write("far/main.py", "PASSWORD = 'hunter2hunter2'\n")
    write("far/.env", "PASSWORD=hunter2hunter2\n")
    write("far/.gitignore", "*.csv\n"), write("far/data.csv", "1\n")
    (
        write("here/pyproject.toml", ""),
        write("here/evaluator.py", "def evaluate(folder):\n    return {'combined_score': 1}\n"),
    )
    model.says(fenced("# skyd: file x.py\n" + block.format("X = 2\r# skyd: file ../escaped.txt\rhello")))
    ran = skyd.run("run", "../far", "evaluator.py", "-s", "topk", "-i", 1, *model.flags, cwd="here")

    assert "PASSWORD = " in model.prompts[0]
    assert "hunter2" not in model.prompts[0]
    assert "starts another file" in ran.stderr
    assert "ignored or secret: data.csv. " in ran.stderr


def test_no_file_is_written_outside_the_folder(tmp_path):
    with pytest.raises(OSError, match="leads out"):
        folders.write(tmp_path / "best", {"../escaped.txt": b""}, ())
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_new_result_replaces_only_the_files_of_the_last(skyd, seed, model):
    flags = ["evaluator.py", "--edit", "numbers", "-s", "topk", "-i", 1, "-o", "out"]
    skyd.run("run", "seed", *flags)
    write("out/best/program/.notes", "mine")
    model.says("# skyd: delete numbers/two.txt\n")
    skyd.run("run", "out/best/program", *flags, *model.flags)
    left = {path.name for path in Path("out/best/program").rglob("*") if path.is_file()}
    assert left == {".notes", "one.txt", "run.sh", "weights.bin"}


def test_a_file_that_its_own_fence_would_cut_short_is_refused():
    readme = "# skyd: file c.py\n```py\nx\n```\nmore\n"
    with pytest.raises(Unusable, match="four backticks"):
        files_after(fenced(readme))
    assert files_after(f"````\n{readme}````")["c.py"].endswith("```\nmore\n")


@pytest.mark.parametrize("rest", ["", "The end.\n", "# skyd: file a.py\nA = 2\n"])
def test_a_document_that_a_bare_fence_would_cut_short_is_refused(rest):
    readme = f"# skyd: file README.md\nUsage:\n\n```\nrun it\n```\n{rest}"
    with pytest.raises(Unusable, match="four backticks"):
        replies.blocks_of_files(fenced(readme), PARENT, cut_off=False)
    assert "run it" in replies.blocks_of_files(f"````\n{readme}````", PARENT, cut_off=False)[0]


def test_a_document_may_be_followed_by_the_block_of_another_file():
    reply = "```\n# skyd: file README.md\nUsage.\n```\n\n```\n# skyd: file a.py\nA = 2\n```"
    assert len(replies.blocks_of_files(reply, PARENT, cut_off=False)) == 2


@pytest.mark.slow
def test_files_keep_the_form_in_which_they_were_saved(skyd, script, model):
    saved = {"bom.ini": b"\xef\xbb\xbfX=1\nY=1\n", "crlf.py": b"A = 1\r\nB = 1\r\n", "no end.c": b"int v = 1;"}
    changed = {name: data.replace(b"1", b"2", 1) for name, data in saved.items()}
    Path("seed").mkdir()
    for name, data in saved.items():
        Path("seed", name).write_bytes(data)
    write(
        "evaluator.py",
        "def evaluate(folder):\n    return {'x': open(folder + '/crlf.py', 'rb').read().count(b'2\\r')}\n",
    )
    model.says(fenced(folders.joined({"bom.ini": "X=2\nY=1", "crlf.py": "A = 2\nB = 1", "no end.c": "int v = 2;"})))
    ref = skyd.json("run", "seed", "evaluator.py", "-s", "topk", "-i", 1, *model.flags)["ref"]

    skyd.run("export", ref, "c000", "-o", "first"), skyd.run("export", ref, "-o", "best")
    skyd.run("export", ref, "-o", "best.patch")
    subprocess.run(["git", "apply", "../best.patch"], cwd="seed", check=True)
    found = [{path.name: path.read_bytes() for path in Path(each).iterdir()} for each in ("first", "best", "seed")]
    assert found == [saved, changed, changed]
    assert "is a folder" in skyd.run("export", ref, "-o", "best.py", status=2).stderr


@pytest.mark.slow
def test_an_agent_that_changes_a_fixed_file_is_told_so(skyd, seed):
    flags = ["--edit", "numbers", "-s", "topk", "-i", 1, "--agent-command", "echo 'echo 99' >> run.sh"]
    assert "run.sh may not change" in skyd.run("run", "seed", "evaluator.py", *flags).stderr
