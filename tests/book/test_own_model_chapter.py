"""Chapter 10 on a reader's own files, and the script that it prints."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

from linmem import files

ROOT = files.sources()
SCRIPT = (ROOT / "notebooks/10_your_own_model.py").read_text("utf-8")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The model has no `initial`")]


def run_chapter(**parameters):
    script = SCRIPT
    for name, value in ({"profile": "smoke"} | parameters).items():
        script = re.sub(
            rf"^{name} = .*", f"{name} = {value!r}", script, count=1, flags=re.MULTILINE
        )
    with plt.rc_context():
        exec(script, scope := {})
    return scope


def test_a_model_of_counts_is_checked_against_its_data():
    model, data = (str(ROOT / f"book/examples/earthquakes.{end}") for end in ("yaml", "csv"))
    scope = run_chapter(model=model, sequences=data)
    assert scope["checked"].on_sequences["bayes"].log_likelihood == pytest.approx(-329.46, abs=0.01)
    assert scope["learned"] is None


def test_sequences_with_no_model_are_assessed_alone(tmp_path):
    words = np.random.default_rng(0).choice(["up", "down"], 1_500)
    (path := tmp_path / "words.txt").write_text(" ".join(words))
    scope = run_chapter(sequences=str(path))
    assert scope["learned"].observations["all"] == 1_500 and scope["optimum"] is None


def test_the_hmmlearn_script_runs_as_it_is_printed(monkeypatch, capsys):
    pytest.importorskip("hmmlearn")
    monkeypatch.chdir(ROOT)
    script = re.search(r"# ```py\n(.*?)# ```", SCRIPT, re.DOTALL)[1]
    exec(re.sub(r"^# ?", "", script, flags=re.MULTILINE), scope := {})
    # The rates of Zucchini and MacDonald's fit with two states.
    np.testing.assert_allclose(np.sort(scope["best"].lambdas_.ravel()), [15.4, 26.0], atol=0.1)
    assert "Your sequences" in capsys.readouterr().out
