"""The command where its output, its locale, its home or its user lets it down."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from conftest import missing
from helpers import CHANGE_FLIGHTS, case, write_library

from experience_loader.cli import main
from experience_loader.errors import Unavailable
from experience_loader.stores.folder import FolderStore

COMMAND = [sys.executable, "-m", "experience_loader"]
PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
PUSH = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
EVENT = json.dumps({"hook_event_name": "PreToolUse", "session_id": "s"} | PUSH).encode()


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    project = tmp_path / "我的 project"
    write_library(project / ".experience", {"改签": CHANGE_FLIGHTS}, {"明天": case("改签到明天", "改签")})
    monkeypatch.chdir(project)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    return project / ".experience"


@pytest.fixture
def posix():
    if os.name != "posix":
        missing("terminals and signals as on POSIX")


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run(*arguments, stdout=PIPE, input=b"", **variables):
    return subprocess.run(
        [*COMMAND, *arguments],
        input=input,
        stdout=stdout,
        stderr=PIPE,
        env=os.environ | variables,
        timeout=120,
    )


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_reader_that_has_gone_gets_no_complaint(closed_pipe, flags):
    done = run("read", "改签", *flags, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_closed_pipe_leaves_no_work_half_done(closed_pipe, library):
    run("new", "refund", stdout=closed_pipe)
    assert sorted(path.parent.name for path in library.glob("*/refund.md")) == ["cases", "experiences"]


def test_the_hook_exits_with_0_though_nobody_listens(closed_pipe):
    done = run("hook", "--library", "starter:coding", input=EVENT, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_full_disk_is_named_once():
    if not Path("/dev/full").exists():
        missing("/dev/full")
    with Path("/dev/full").open("wb") as full:
        done = run("read", "改签", stdout=full)
    assert (done.returncode, done.stderr) == (
        1,
        b"Error: The output cannot be written: No space left on device.\n",
    )


def test_init_can_be_repeated_after_a_full_disk(monkeypatch, capsys):
    room = iter(range(3))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert main(["init", "mine", "--starter", "coding"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert main(["init", "mine", "--starter", "coding"]) == 0


@pytest.mark.parametrize(
    "locale",
    [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
)
def test_a_pipe_gets_utf8_in_any_locale(locale):
    assert json.loads(run("read", "改签", "--json", **locale).stdout.decode())["name"] == "改签"
    assert run("init", "新库", **locale).stdout.decode().startswith("Created 新库.")


@pytest.mark.parametrize(
    ("encoding", "flags", "shown"),
    [("cp932", (), "改\\u7b7e"), ("gbk", (), "改签"), ("cp1252", ("--json",), '"\\u6539\\u7b7e"')],
)
def test_a_terminal_gets_its_own_encoding(posix, encoding, flags, shown):
    screen, terminal = os.openpty()
    done = run("list", *flags, stdout=terminal, PYTHONIOENCODING=encoding)
    os.write(terminal, b"\0")
    printed = b""
    while not printed.endswith(b"\0"):
        printed += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert (done.returncode, shown in printed.decode(encoding)) == (0, True)


def test_ctrl_c_ends_a_server_that_waits_for_input(posix):
    with subprocess.Popen([*COMMAND, "mcp"], stdin=PIPE, stdout=PIPE, stderr=PIPE) as server:
        server.stdin.write(PING)
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert (server.wait(60), server.stderr.read()) == (-signal.SIGINT, b"")


def test_without_a_home(monkeypatch, capsys):
    def no_home(*_):
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.setattr(Path, "home", no_home)
    assert main(["doctor"]) == 0
    assert main(["install", "claude-code"]) == 0
    assert main(["install", "claude-code", "--global"]) == 1
    assert "no home folder" in capsys.readouterr().err


def test_a_path_in_nobodys_home(posix, capsys):
    assert main(["init", "~nobody-at-all/library"]) == 1
    assert "no such home folder" in capsys.readouterr().err


def test_list_tells_an_outage_and_a_broken_case_from_a_low_count(library, monkeypatch, capsys):
    read = FolderStore.read

    def outage(store, kind, name):
        if kind == "cases":
            raise Unavailable("The store is down.")
        return read(store, kind, name)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "read", outage)
        assert main(["list"]) == 1
    assert capsys.readouterr() == ("", "Error: The store is down.\n")
    (library / "cases/old.md").write_bytes("é, as old editors save it".encode("cp1252"))
    assert main(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert listed["experiences"][0]["cases"] == 1
    assert [warning.partition(":")[0] for warning in listed["warnings"]] == ["cases/old.md"]
