"""What `skyd accept` does to a file's bytes, links and metadata."""

import codecs
import os
import resource
import struct
from contextlib import closing

import pytest

from tests.support import installed
from tests.support.functions import FAST, SLOW, Project
from tests.support.model import ScriptedModel, fenced

# Longer than the original, so that a limit on the size of files can let one through and not the other.
REWRITE = FAST.replace("    return", f"    # {'é' * 3}{'.' * 200}\n    return")
NOBODY = 65534
# An access list in the kernel's format, which also lets NOBODY read.
ACCESS_LIST = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", *entry) for entry in [(1, 6, -1), (2, 4, NOBODY), (4, 4, -1), (16, 4, -1), (32, 4, -1)]
)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")


@pytest.fixture(scope="module")
def found(skyd, tmp_path_factory):
    """A search that has found REWRITE, and its file. Accepting it again and again saves a search for each test."""
    with closing(skyd.connect()) as rpc, closing(ScriptedModel()) as model:
        project = Project(tmp_path_factory.mktemp("accepting") / "project", rpc)
        ref = project.start(model.says(fenced(REWRITE)), project.problem(file="code/slow.py"), {"evaluations": 1})
        rpc.call("finish", ref=ref)
    return ref, project.folder / "code/slow.py"


@pytest.fixture
def path(found):
    """The search's file as it was at first, alone in a new folder."""
    path = found[1]
    for each in path.parent.iterdir():
        each.unlink()
    path.parent.rmdir()
    path.parent.mkdir()
    path.write_text(SLOW)
    return path


@pytest.fixture
def accept(skyd, found):
    return lambda **options: skyd.run("accept", found[0], "c001", **options)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"this file system has no {name}: {error.strerror}")


SAVED = {
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + f"# é\n{text}".replace("\n", "\r\n").encode(),
    "BOM before the function": lambda text: codecs.BOM_UTF8 + text.encode(),
    "Latin-1": lambda text: f"# coding: latin-1\nNAME = 'é'\n{text}".encode("latin-1"),
    "no last line end": lambda text: text.rstrip().encode(),
    "mixed line ends, form feed": lambda text: f"A = '\u2028'\r\n\f\nB = 1\r{text}C = 1 \r\n".encode(),
    # Both lines decode to "# ~", which is encoded as the first.
    "two ways to write a character": lambda text: b"# coding: euc_jp\n# ~\n%b# \x8f\xa2\xb7\n" % text.encode("euc_jp"),
}


@pytest.mark.parametrize("form", SAVED)
def test_only_the_functions_bytes_change(accept, path, form):
    path.write_bytes(SAVED[form](SLOW))
    accept()
    assert path.read_bytes() == SAVED[form](REWRITE)


def test_a_rewrite_that_the_files_encoding_cannot_hold_is_refused(accept, path):
    path.write_text(f"# coding: ascii\n{SLOW}")
    assert "holds 'é', which ascii lacks" in accept(status=1).stderr
    assert path.read_text() == f"# coding: ascii\n{SLOW}"


def test_an_ascii_locale_shows_a_diff_with_escapes(skyd, found):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "+    # \\xe9\\xe9\\xe9." in skyd.run("show", found[0], "c001", env=ascii_only).stdout


def test_a_read_only_file_is_refused(accept, path):
    path.chmod(0o444)
    assert f"{path} is read-only, and was left as it is. Make it writable" in accept(status=1).stderr
    assert path.read_text() == SLOW


def test_a_reader_never_sees_half_of_the_change(accept, path):
    with path.open() as opened_before:
        accept()
        assert (opened_before.read(), path.read_text()) == (SLOW, REWRITE)
    assert os.listdir(path.parent) == ["slow.py"]


def test_a_symbolic_link_and_the_mode_are_kept(accept, path):
    real = path.rename(path.with_name("real code.py"))
    real.chmod(0o751)
    path.symlink_to(real)
    accept()
    assert (path.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, REWRITE, 0o751)


def test_every_hard_link_gets_the_rewrite(accept, path):
    other = path.with_name("other.py")
    other.hardlink_to(path)
    accept()
    assert (other.samefile(path), other.read_text()) == (True, REWRITE)
    assert sorted(os.listdir(path.parent)) == ["other.py", "slow.py"]


@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_fails_leaves_the_file_as_it_was(accept, path, linked):
    if linked:
        path.with_name("other.py").hardlink_to(path)
    before, limit = sorted(os.listdir(path.parent)), len(SLOW) + 10
    done = accept(status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "File too large. It is unchanged." in done.stderr
    assert (path.read_text(), sorted(os.listdir(path.parent))) == (SLOW, before)


@pytest.mark.parametrize(("name", "value"), [("user.origin", b"mine"), ("system.posix_acl_access", ACCESS_LIST)])
def test_extended_attributes_are_kept(accept, path, name, value):
    set_attribute(path, name, value)
    accept()
    assert (path.read_text(), os.getxattr(path, name)) == (REWRITE, value)


def test_the_file_gets_no_access_list_from_its_folder(accept, path):
    set_attribute(path.parent, "system.posix_acl_default", ACCESS_LIST)
    accept()
    assert "system.posix_acl_access" not in os.listxattr(path)


@needs_root
@pytest.mark.parametrize("may_give_files_away", [True, False])
def test_the_owner_is_kept(skyd, accept, path, may_give_files_away):
    os.chown(path, NOBODY, NOBODY)
    wrapper = [] if may_give_files_away else [installed.program("setpriv"), "--bounding-set", "-chown"]
    accept(command=[*wrapper, *skyd.command])
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == (REWRITE, NOBODY, NOBODY)
