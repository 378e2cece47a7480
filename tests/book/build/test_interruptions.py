import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import slow_count
from slow_count import SlowCount, wait_for

MAIN = """
import pathlib, signal, sys
from linmem import files
from linmem_book import cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
files.sources = pathlib.Path.cwd
sys.exit(cli.main())
"""


@pytest.fixture
def run(book, edit, monkeypatch):
    call = f"from slow_count import SlowCount\nSlowCount({str(book)!r}).result()\n"
    edit("notebooks/01_one.py", "Page(profile)", call + "Page(profile)")
    monkeypatch.setenv("PYTHONPATH", str(Path(slow_count.__file__).parent), prepend=os.pathsep)
    yield (run := SlowCount(str(book)))
    run.let_go()


def start(*arguments):
    command = [sys.executable, "-c", MAIN, "build", "one", "--device", "cpu", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("scheduler", ["", pytest.param("local", marks=pytest.mark.slow)])
@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_a_stopped_build_leaves_a_checkpoint_and_no_process(run, book, store, how, scheduler):
    build = start("--scheduler", scheduler)
    run.waiting_process()
    wait_for(lambda: list(store.glob("runs/*.checkpoint.npz")))
    children = psutil.Process(build.pid).children(recursive=True)
    assert any("ipykernel" in " ".join(child.cmdline()) for child in children)
    os.killpg(build.pid, signal.SIGINT) if how == "Ctrl-C" else build.kill()
    wait_for(lambda: not any(map(alive, children)), 60)
    errors = build.communicate()[1]
    if how == "Ctrl-C":
        assert build.returncode == 130
        assert "Interrupted" in errors
        assert "Traceback" not in errors
    assert not (book / "_build").exists()
    assert not list(store.glob("notebooks/*"))

    run.let_go()
    run.result()
    assert [step for step, _ in run.log()] == [0, 1, 2, 3, 3, 4, 5]


def test_two_builds_share_a_store_and_a_run(run, book):
    builds = [start("--out", name) for name in "ab"]
    wait_for(lambda: run.log() and (book / "ran.log").read_text() == "one one ")
    run.let_go()
    assert [(build.communicate()[1], build.returncode) for build in builds] == [("", 0)] * 2
    assert [step for step, _ in run.log()] == list(range(6))
    assert (book / "a/results.csv").read_text() == (book / "b/results.csv").read_text()
