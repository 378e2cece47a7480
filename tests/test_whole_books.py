"""Slow checks on whole chapters, each from nothing. `make test-slow` runs them."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from linmem import files
from linmem_book.build import chapters

pytestmark = pytest.mark.slow
ROOT, LAST_RELEASE = files.sources(), "71ff8b9"
MANUAL = [
    "README.md",
    *(f"book/manual/{name}.md" for name in ("library", "adding_a_memory", "your_files", "api")),
]
NAMES = [twins.name for twins in chapters.listed(ROOT)]
SHOW_ONLY_RECORDS = "a2_weight_decays", "a6_casino_starts"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    monkeypatch.chdir(tmp_path)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(*arguments, **options):
    run(sys.executable, "-m", "linmem_book", "build", *arguments, "--profile", "smoke", **options)
    with open("_build/results.csv") as file:  # noqa: PTH123
        return {row["id"]: row["value"] for row in csv.DictReader(file) if row["origin"] == "live"}


@pytest.mark.parametrize("name", NAMES)
def test_a_chapter_builds_by_itself(name, tmp_path):
    assert bool(build(name)) == (name not in SHOW_ONLY_RECORDS)
    page = (tmp_path / f"_build/html/notebooks/{name}.html").read_text("utf-8")
    assert "This page was made by running its code" in page


def test_the_manuals_commands_build():
    manual = (ROOT / "book/manual/your_files.md").read_text("utf-8")
    manual += (ROOT / "book/manual/running.md").read_text("utf-8")
    commands = re.findall(r"(?m)^linmem build (\w.*)", manual)
    assert len(commands) >= 3
    for command in commands:
        assert build(*shlex.split(command.replace("book/", f"{ROOT}/book/"), comments=True))


@pytest.mark.parametrize(
    ("chapter", "parameter", "result"),
    [
        ("ringworld", ["slip", "0.3"], "ringworld.alf.return"),
        ("tables", ["width", "8"], "casino.n1.linear_rnn.kl"),
    ],
)
def test_a_parameter_changes_the_training_and_undoing_it_trains_nothing(
    store, chapter, parameter, result
):
    usual = build(chapter)
    assert build(chapter, "-p", *parameter)[result] != usual[result]
    runs = set(store.glob("runs/*.npz"))
    for executed in store.glob("notebooks/*"):
        executed.unlink()
    assert build(chapter) == usual
    assert set(store.glob("runs/*.npz")) == runs


@pytest.fixture
def from_a_wheel(tmp_path):
    """The environment in which Python finds linmem installed elsewhere, and not this checkout."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", ROOT)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    code = "import linmem; print(linmem.files.sources())"
    assert run(sys.executable, "-c", code, env=environment).startswith(str(tmp_path))
    return environment


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))


def test_the_manuals_examples_run_from_a_wheel(from_a_wheel):
    for page in [*MANUAL, "book/manual/test_bench.md"]:
        code = examples((ROOT / page).read_text("utf-8"))
        printed = run(sys.executable, "-c", code, env=from_a_wheel)
        assert printed
        assert not re.search(r"\bnan\b", printed)


def test_the_book_builds_from_a_wheel(from_a_wheel):
    assert build("bayes_filter", env=from_a_wheel)
    assert "ringworld.s5_12.return" in build(env=from_a_wheel)


@pytest.mark.parametrize("page", MANUAL)
def test_the_last_releases_manual_runs(page):
    released = run("git", "show", f"{LAST_RELEASE}:{page}", cwd=ROOT)
    assert run(sys.executable, "-c", examples(released))


def test_the_gpu_check_times_this_device(tmp_path):
    run(sys.executable, ROOT / "benchmarks/gpu_check.py", "--only", "kernels", "--out", tmp_path)
    (report,) = tmp_path.glob("*.json")
    assert min(json.loads(report.read_text())["million symbols a second"].values()) > 0
