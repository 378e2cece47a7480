import csv
import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from linmem import files
from linmem.analysis import filtering
from linmem_book import page, plots
from linmem_book.cli import main

EXAMPLES = files.sources() / "book/examples"
NAMES = ["<b>x</b>", "$x$", "=1+1", 'a,"b"', r"$\frac$"]


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **contents):
        for name, content in contents.items():
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        return main([*map(str, arguments)]), *capsys.readouterr()

    return run


def test_csv_and_json_agree_across_blocks(call, monkeypatch):
    monkeypatch.setattr(filtering, "_NUMBERS_AT_ONCE", 1)
    arguments = "filter", EXAMPLES / "machine.yaml", EXAMPLES / "machine.csv"
    status, out, err = call(*arguments, "--json")
    assert status == 0
    assert err.splitlines()[1].startswith("linmem: note: Missing observations: 1.")
    assert "read 2 sequences with 48 symbols from the column 'symbol', named by 'sequence'" in err
    data, rows = json.loads(out), list(csv.DictReader(io.StringIO(call(*arguments)[1])))
    assert [sequence["name"] for sequence in data["sequences"]] == ["Monday", "Tuesday"]
    for sequence in data["sequences"]:
        own = [row for row in rows if row["sequence"] == sequence["name"]]
        beliefs = [[float(row[f"P({state})"]) for state in data["states"]] for row in own]
        np.testing.assert_allclose(beliefs, sequence["beliefs"])
        assert [int(row["step"]) for row in own] == list(range(1, 25))
        assert [row["state"] for row in own] == [data["states"][i] for i in np.argmax(beliefs, 1)]
        assert float(own[-1]["log_likelihood"]) == pytest.approx(sequence["log_likelihood"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["filter", "model", "data"], "impossible at step 2"),
        (["filter", "model", "data", "--json", "--memory", "exact"], "impossible at step 2"),
        (["filter", "model", "data", "--memory", "alf"], "ALF does not apply"),
        (["filter", "model", "empty"], "empty: the file is empty"),
        (["filter", "empty", "data"], "empty: the file is empty"),
        (["filter", "model", "."], "this is a folder"),
        (["assess", "data"], "No model yet"),
        (["filter", "model", "data", "--symbol-column", "x"], "no column 'x'"),
        (["assess", "absent"], "absent: there is no such file"),
        (["filter", "data", "model"], "swapped"),
        (["assess", "data", "model"], "swapped"),
        (["assess", "model", "--length", "0"], "2 or more"),
    ],
)
def test_a_wrong_input_is_one_line_and_status_2(call, arguments, message):
    model = {"transition": [[1, 0], [0, 1]], "emission": [[1, 0], [0, 1]], "initial": [0.5, 0.5]}
    status, out, err = call(*arguments, model=model, data="0 1", empty="")
    assert (status, out, re.sub("data: read .*\n", "", err).count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("name", "published"), [("funds_rate", -508.63592), ("earthquakes", -329.4603)]
)
def test_the_published_log_likelihoods(call, name, published):
    status, out, _ = call("filter", EXAMPLES / f"{name}.yaml", EXAMPLES / f"{name}.csv", "--json")
    assert status == 0
    assert json.loads(out)["sequences"][0]["log_likelihood"] == pytest.approx(published, abs=1e-3)


def test_columns_of_numbers_are_chosen_in_the_order_given(call):
    model = {"transition": [[1]], "means": [[0, 10]], "covars": 1}
    given = {"model": model, "data": "a;b;c\n10,000;7;1,000"}
    assert "--column A,B" in call("filter", "model", "data", **given)[2]
    for columns in ["--column", "c,a"], ["--column", "c", "--symbol-column", "a"]:
        out = call("filter", "model", "data", *columns, "--decimal", "comma", "--json")[1]
        found = json.loads(out)["sequences"][0]["log_likelihood"]
        assert found == pytest.approx(-0.5 - np.log(2 * np.pi))


def test_an_impossible_count_stops_before_any_output(call):
    model = {"transition": [[1]], "lambdas": [0], "initial": [1]}
    status, out, err = call("filter", "model", "data", model=model, data="0 0 3")
    assert (status, out) == (2, "")
    assert "impossible at step 3" in err


def test_names_stay_text_in_the_csv(call):
    model = {"transition": [[0.2] * 5] * 5, "emission": np.eye(5).tolist(), "states": NAMES}
    out = call("filter", "model", "data", model=model, data=">@SUM(1)\n01234")[1]
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["state"] for row in rows] == [*NAMES[:2], "'=1+1", *NAMES[3:]]
    assert rows[0]["sequence"] == "'@SUM(1)"


def test_names_stay_text_in_the_page_and_the_figure(monkeypatch):
    shown = []
    monkeypatch.setattr(page, "show", lambda data, *_: shown.append(data))
    outlet = page.Page("smoke", model=NAMES[0])
    outlet.text(NAMES)
    outlet.table(pd.DataFrame({NAMES[0]: NAMES}), "")
    html = "".join(data.get("text/html", "") for data in shown)
    assert "<b>" not in html
    assert 'mathjax_ignore">$x$<' in html
    assert re.search(r'mathjax_ignore"><table.*<td>\$x\$<', html, re.DOTALL)
    figure, axes = plots.panels()
    plots.name_ticks(axes.xaxis, NAMES, 5)
    outlet.figure(figure, "", alt="")  # As mathematics, the last name could not be drawn.
    assert [label.get_text() for label in axes.get_xticklabels()] == NAMES


def test_it_reads_a_pipe_and_stops_quietly_when_the_reader_does():
    command = [sys.executable, "-m", "linmem_book", "filter", EXAMPLES / "islands.json", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(b"ACGT" * 50_000)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"sequence,step,state")
        process.stdout.close()
        assert (process.stderr.read().count(b"\n"), process.wait()) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "platforms"),
    [
        (["filter"], ["cpu"]),
        (["filter", "--device", "auto"], ["cpu"]),
        (["filter", "--device", "gpu"], []),
        (["assess"], []),
    ],
)
def test_only_filter_passes_over_a_gpu_and_only_unasked(call, monkeypatch, arguments, platforms):
    settings = []
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr("jax.config.update", lambda *setting: settings.append(setting))
    assert "no such file" in call(*arguments, "absent", "absent")[2]
    assert [value for name, value in settings if name == "jax_platforms"] == platforms


def test_the_options_reach_the_reader(call):
    model = {"transition": [[1]], "emission": [[0.5, 0.5]], "initial": [1]}
    given = {"model": model, "column": "0\n\n1", "wide": "id,w9,w1,w2\nu,0,1,1"}
    assert (
        call("filter", "model", "column", "--blank-lines", "missing", **given)[1].count("\n") == 4
    )
    assert call("filter", "model", "wide")[0] == 2
    assert "'w1', 'w2', 'w9'" in call("filter", "model", "wide", "--order", "time")[2]


@pytest.mark.parametrize("command", ["filter", "assess"])
def test_a_missing_gpu_is_named_and_a_present_one_is_not_filled(command, monkeypatch, capsys):
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    assert main([command, "model.json", "symbols.txt", "--device", "gpu"]) == 2
    assert "JAX sees no GPU" in capsys.readouterr().err
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
