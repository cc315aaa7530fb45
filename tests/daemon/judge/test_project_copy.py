"""What the copy of a project holds, in which its tests are run."""

import os
import py_compile
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from skyd_daemon.judge.corpus.git_status import git_status
from skyd_daemon.runner.errors import LoadError
from skyd_daemon.runner.function import project_copy, project_files
from skyd_daemon.runner.function.left_out import is_left_out
from skyd_daemon.runner.function.open_files import OpenFiles
from skyd_daemon.runner.function.project_copy import ProjectCopy
from skyd_daemon.runner.messages.loading import LoadFunction
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.sqlite_files import HEADER
from tests.support.functions import FAST, SLOW

MANY = 1100


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def fill(folder, count=MANY):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{number}.csv").write_text(str(number))


def request_for(root, is_read_only=True):
    preparation = Preparation(ignored=git_status(root).ignored, is_project_read_only=is_read_only)
    overlay = {"slow.py": "X = 2\n"}
    return LoadFunction(str(root), "slow.py", "slow", "f", None, overlay, [], [], [], None, None, preparation)


@pytest.fixture
def few_files_allowed(monkeypatch):
    for module in (project_copy, project_files):
        monkeypatch.setattr(module, "MOST_OWN_FILES", 100)


@pytest.mark.parametrize(
    ("rule", "folder", "in_repository"), [("data/", "data", True), ("*.csv", "data", False), ("*.csv", ".", True)]
)
def test_ignored_data_is_readable_but_does_not_count(project, tmp_path, few_files_allowed, rule, folder, in_repository):
    root = project.folder
    fill(root / folder)
    project.write(f"{folder}/README", "about")
    for name in (".env", "logs/app.log", "shop/_version.py", "test_slow.py"):
        project.write(name, "")
    with pytest.raises(LoadError, match=r"too large to copy.*\.gitignore"):
        ProjectCopy.make(request_for(root), tmp_path / "refused")

    project.write(".gitignore", f"{rule}\n.env\nlogs/\n_version.py\n")
    if in_repository:
        git(root, "init")
        git(root, "add", ".")
    copy = ProjectCopy.make(request_for(root), tmp_path / "copy").path
    assert ((copy / folder / "1000.csv").read_text(), (copy / folder / "README").read_text()) == ("1000", "about")
    assert (copy / folder / "1000.csv").resolve().is_relative_to(root)
    for name in (".env", "logs/app.log", "shop/_version.py", "slow.py"):
        assert (copy / name).resolve(strict=True).is_relative_to(copy)
    assert [path.name for path in project_files.project_files(request_for(root)) if path.suffix == ".py"] == [
        "test_slow.py"
    ]


def test_a_database_is_never_linked_nor_anything_without_a_sandbox(project, tmp_path):
    project.write(".gitignore", "data/\n")
    fill(project.folder / "data")
    with closing(sqlite3.connect(project.folder / "data/cache")) as database:
        database.execute("CREATE TABLE t (x)")
    contained = ProjectCopy.make(request_for(project.folder), tmp_path / "contained").path
    assert (contained / "data/cache").resolve(strict=True).is_relative_to(contained)
    assert (contained / "data/7.csv").is_symlink()
    free = ProjectCopy.make(request_for(project.folder, is_read_only=False), tmp_path / "free").path
    assert (free / "data/7.csv").resolve(strict=True).is_relative_to(free)


def test_a_large_log_is_linked_and_what_is_left_out_cannot_be_opened(project, tmp_path, monkeypatch):
    project.write(".gitignore", "data/\n")
    os.truncate(project.write("data/access.log", "GET /"), 60 << 20)
    os.truncate(project.write("data/shop.db", HEADER), 120 << 20)
    copy = ProjectCopy.make(request_for(project.folder), tmp_path / "contained").path
    assert (copy / "data/access.log").stat().st_size == 60 << 20
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        sqlite3.connect(copy / "data/shop.db")

    project.write("data/later/0.csv", "")
    monkeypatch.setattr(project_copy, "_ALLOWANCE_WITHOUT_LINKS", project_copy._ALLOWANCE_WITH_LINKS)
    monkeypatch.setattr(project_files, "_MOST_IGNORED_SEEN", 1)
    free = ProjectCopy.make(request_for(project.folder, is_read_only=False), tmp_path / "free").path
    for name in ("data/access.log", "data/later/0.csv"):
        assert is_left_out(str(free / name), str(free))
        with pytest.raises(OSError, match=r"Permission denied|No such device|Not a directory"):
            (free / name).read_bytes()
    assert not is_left_out(str(free / "data/absent"), str(free))


@pytest.mark.slow
def test_a_call_that_uses_what_is_left_out_has_no_answer_even_if_it_catches_the_error(project):
    project.write(".gitignore", "*.db\n")
    os.truncate(project.write("shop.db", HEADER), 120 << 20)
    original = """
        import pathlib, sqlite3
        HERE = pathlib.Path(__file__).parent
        (HERE / "started").write_text("")

        def f(n: int):
            try:
                return sqlite3.connect(HERE / "shop.db").execute("SELECT * FROM orders").fetchmany(n)
            except sqlite3.Error:
                return [n]
    """
    found = project.check(original, "def f(n: int):\n    return [n]\n")
    assert found["verdict"] == "unverified"
    assert "shop.db, which is left out" in found["error"]


def test_an_upload_can_be_saved_beside_many_and_only_a_huge_folder_is_linked(project, tmp_path):
    project.write(".gitignore", "media/\n")
    for folder, count in (("media", 501), ("media/avatars", 600), ("media/archive", 2001), ("media/archive/old", 1)):
        fill(project.folder / folder, count)
    copy = ProjectCopy.make(request_for(project.folder), tmp_path / "copy").path
    for folder in ("media", "media/avatars"):
        assert (copy / folder).resolve(strict=True).is_relative_to(copy)
    assert (copy / "media/archive").is_symlink()
    assert [(copy / f"media/{name}.csv").read_text() for name in ("avatars/599", "archive/old/0")] == ["599", "0"]


def test_git_runs_no_program_and_a_project_within_an_ignored_folder_keeps_its_own_rules(project, tmp_path):
    project.write(".gitignore", "*.csv\n")
    fill(project.folder, 2)
    git(tmp_path, "init")
    git(tmp_path, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    assert git_status(project.folder).ignored == ["0.csv", "1.csv"]
    (tmp_path / ".gitignore").write_text("*\n")
    assert git_status(project.folder).ignored == ["0.csv", "1.csv"]
    assert not (tmp_path / "ran").exists()


def test_only_valid_bytecode_is_used_and_a_script_stays_executable(project, tmp_path):
    """Each source is changed after it is compiled, which shows whether the bytecode is what runs."""
    for name, time_after in (("valid", 1000), ("stale", 2000), ("slow", 1000)):
        source = project.write(f"{name}.py", "X = 0\n")
        os.utime(source, (1000, 1000))
        py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        source.write_text("X = 1\n")
        os.utime(source, (time_after, time_after))
    project.write("run", f"#!/bin/sh\n{sys.executable} -c 'import valid, stale, slow; print(valid.X, stale.X, slow.X)'")
    (project.folder / "run").chmod(0o555)
    copy = ProjectCopy.make(request_for(project.folder), tmp_path / "copy").path
    assert subprocess.check_output(["./run"], cwd=copy, text=True) == "0 1 2\n"


@pytest.mark.slow
def test_tests_run_beside_more_ignored_files_than_a_copy_may_hold(project):
    project.write(".gitignore", "*.csv\nlogs/\n")
    project.write("logs/app.log", "")
    fill(project.folder / "data", project_files.MOST_OWN_FILES + 1)
    tests = """
        from pathlib import Path
        from slow import unique

        def test_unique():
            Path("logs/app.log").write_text("ran")
            assert unique([int(Path("data/29999.csv").read_text()), 1, 1]) == [29999, 1]
    """
    path = project.write("test_slow.py", tests)
    found = project.check(SLOW, FAST, "unique", tests=[{"paths": [str(path)]}])
    assert (found["verdict"], found["passedTests"]) == ("faster", 1)
    assert (project.folder / "logs/app.log").read_text() == ""


def test_a_nameless_file_that_only_another_process_can_write_is_no_effect_of_a_call(tmp_path):
    (tmp_path / "log").write_bytes(b"theirs")
    with tempfile.TemporaryFile(buffering=0) as own, (tmp_path / "log").open("rb"):
        (tmp_path / "log").unlink()
        own.write(b"ours")
        files = OpenFiles()
        files.save(str(tmp_path / "work"), str(tmp_path / "private"))
        assert {b"ours", b"theirs"} & set(files.nameless()) == {b"ours"}
