"""The real chapters: what their cells may do, and what a reader's edits lead to."""

import ast
import importlib
import re

import jax
import jupytext
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.special
import scipy.stats
from matplotlib.colors import same_color

import linmem
from linmem import files
from linmem_book import page, plots
from linmem_book.build import chapters, render
from linmem_book.claims import noise
from linmem_book.figures import learning
from linmem_book.records import files as records
from linmem_book.records import summaries

ROOT = files.sources()
CHAPTERS = {twins.name: twins for twins in chapters.listed(ROOT)}
HIDDEN = {"hide-input", "remove-input", "hide-cell", "remove-cell"}
WORK = {
    *("sweep", "stored", "train_predictor", "train_agent", "fit_linearization", "best_delta"),
    *("evaluate", "play", "assess", "error_bounds", "long_run_error", "errors_by_step", "probe"),
    *("kl_objective", "cross_entropy", "random_return", "visible_return", "report", "summarize"),
}
MANUAL = (ROOT / "book/manual/adding_a_memory.md").read_text("utf-8")


def code(name):
    cells = jupytext.read(CHAPTERS[name].script).cells
    return [(c.source, set(c.metadata.get("tags", []))) for c in cells if c.cell_type == "code"]


def names(tree):
    return {getattr(node, "id", getattr(node, "attr", None)) for node in ast.walk(tree)}


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_uses_public_names_only(name):
    tree, modules = ast.parse("\n".join(source for source, _ in code(name))), {"linmem": linmem}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("linmem"):
            module = importlib.import_module(node.module)
            for alias in node.names:
                if alias.name not in getattr(module, "__all__", []):
                    modules[alias.name] = importlib.import_module(f"{node.module}.{alias.name}")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            assert not re.match("_[a-z]", node.attr)
            if module := modules.get(getattr(node.value, "id", None)):
                assert node.attr in module.__all__


@pytest.mark.parametrize("name", CHAPTERS)
def test_hidden_cells_neither_train_nor_score(name):
    work = set(WORK)
    for source, tags in code(name):
        tree = ast.parse(source)
        if tags & HIDDEN:
            assert not names(tree) & work, source
        functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
        work |= {function.name for function in functions if names(function) & work}


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_cell_shows_at_most_one_figure(name):
    """In print, a cell's figures would all get the last one's alternative text."""
    for source, _ in code(name):
        assert source.count("page.figure(") <= 1, source


# Our own findings that rest on no training and on no estimate, or that are a test of noise.
WITHOUT_NOISE = "Unrolled, the paper's", "The sampled and the sampling-free", "With the best δ, ALF"


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapters_own_verdicts_are_checked_against_seeds_and_noise(name):
    for node in ast.walk(ast.parse("\n".join(source for source, _ in code(name)))):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "page.verdict":
            checked = "on" in [keyword.arg for keyword in node.keywords]
            assert checked or node.args[0].value.startswith(WITHOUT_NOISE)


def from_appendix_c(function):
    cells = code("a3_reconstructing_ringworld")
    source = next(source for source, _ in cells if f"def {function}" in source)
    exec(source, scope := {"np": np, "scipy": scipy, "seed": 0})
    return scope[function]


@pytest.mark.parametrize(
    ("means", "noise_of_a_seed", "expected"),
    [
        ((0.30, 0.20, 0.00, -0.08), 0.01, ([256, 400, 512], 400)),
        ((0.30, 0.20, 0.00, -0.08), 0.20, ([], 300)),  # The seeds differ too much.
        ((0.30, 0.05, 0.00, -0.08), 0.01, ([256, 400, 512], 300)),  # 300 fits well enough.
        ((0.30, 0.20, 0.19, 0.19), 0.01, ([256], 300)),  # The nearer lengths are not told apart.
    ],
)
def test_another_episode_length_is_chosen_only_if_it_is_told_apart(
    means, noise_of_a_seed, expected
):
    offsets = noise_of_a_seed * np.array([-1, -1, 1, 1])
    lengths = zip((256, 300, 400, 512), means, strict=True)
    early = {length: noise.Result.over_seeds(mean + offsets) for length, mean in lengths}
    assert from_appendix_c("choose_length")(early, noise.Result(0.0, 0.035)) == expected


def test_a_whole_run_is_drawn_with_its_last_100_updates_enlarged():
    record = records.under(records.folder(), "paper")["ringworld.k128.lof"]
    figure = learning.whole_runs(summaries.frame({("ringworld", "lof"): record}, "recorded"))
    plt.close(figure)
    (whole, _, _), (end, published) = (axes.lines for axes in figure.axes)
    assert list(whole.get_ydata()) == list(record.curves["returns"][0])
    assert list(end.get_xdata()) == list(range(357, 457))
    assert list(published.get_xdata()) == [360, 405, 450]


def test_the_best_policy_on_the_last_step_earns_what_a_closed_form_says():
    # Two places, each with its own signal. One action stays, and the other mostly swaps.
    moves = [np.eye(2), [[0.2, 0.8], [0.8, 0.2]]]
    hmm = linmem.HMM(moves, np.eye(2), [0.5, 0.5], transition_first=True)
    game = linmem.Environment(hmm, np.array([0, 1 / 3]), 3)
    # After the blind first move, the best policy stays in the second place and leaves the first.
    expected = (0.5 + (1 - 0.5 * 0.2) + (1 - 0.5 * 0.2**2)) / 3
    assert from_appendix_c("best_on_last_step")(game, starts=2) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_the_book_renders_before_any_chapter_is_built(tmp_path):
    html = render.render(ROOT, tmp_path, list(CHAPTERS.values()), {})
    assert 'id="the-experiment"' in (html / "notebooks/02_linearization_point.html").read_text()


@pytest.fixture
def edited(monkeypatch):
    """Runs a chapter under `smoke` after some edits, and gives its names, tables and figures."""

    def run(name, *edits):
        script, shown = CHAPTERS[name].script.read_text("utf-8"), {"tables": [], "figures": []}
        for old, new in ('profile = "quick"', 'profile = "smoke"'), *edits:
            assert old in script
            script = script.replace(old, new, 1)
        monkeypatch.setattr(
            page.Page, "table", lambda _, frame, c: shown["tables"].append((frame.to_string(), c))
        )
        monkeypatch.setattr(
            page.Page, "figure", lambda _, figure, c, **__: shown["figures"].append((figure, c))
        )
        with jax.numpy_rank_promotion("allow"):
            exec(compile(script, name, "exec"), scope := {"__name__": "__main__"})
        plt.close("all")
        return scope | {"shown": shown}

    return run


def with_a_mingru(chapter):
    """The manual's class in a new cell, and its line in the chapter's dictionary."""
    line = re.search(rf"`{chapter}` \| `(.*)` \|", MANUAL)[1]
    heading = f"class {re.search('MinGRU(Rung)?', line)[0]}("
    source = next(x for x in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if heading in x)
    place = "\nsizes = page.sizes"
    return (place, f"\n\n# %%\n{source}\n# %%{place}"), (
        "\nmethods = {\n",
        f"\nmethods = {{\n{line}\n",
    )


def assert_it_is_shown(scope, tables, figures):
    for start in tables:
        assert "mingru" in next(text for text, c in scope["shown"]["tables"] if c.startswith(start))
    for start in figures:
        figure = next(figure for figure, c in scope["shown"]["figures"] if c.startswith(start))
        lines = [line for axes in figure.axes for line in axes.lines if len(line.get_xdata())]
        assert any(same_color(line.get_color(), plots.color("mingru")) for line in lines)
        assert "mingru" in [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.slow
def test_chapter_4_takes_a_new_memory_and_another_width(edited, capsys):
    narrow = ("width = 64", "width = 8"), ("n_loaded = None", "n_loaded = 1")
    scope = edited("04_tables", *with_a_mingru("04_tables"), *narrow)
    tables = "The protocols", "**The paper's Table 2", "**The paper's Table 3"
    assert_it_is_shown(scope, tables, ["The KL on the validation", "The same KLs"])
    rnn = scope["results"].query("method == 'linear_rnn'")["run"].item()
    assert rnn.trained.memory.recurrence.shape == (8, 8)
    assert set(scope["recorded"]["method"]) == {"bayes", "linear_filter"}
    assert "model differs from the recorded one in casino.n1.linear_rnn" in capsys.readouterr().out


@pytest.mark.slow
def test_chapter_9_takes_a_new_agent_and_another_game(edited):
    (before, pasted), line = with_a_mingru("09_learned_memories")
    class_alone = before, f"\n{pasted[pasted.index('class MinGRU') :]}"
    game = ("slip = 0.05", "slip = 0.3"), ("beacon_turn = 45.0", "beacon_turn = 90.0")
    fewer = "optional[: sizes.variants]", "optional[:0]"
    scope = edited("09_learned_memories", class_alone, line, *game, fewer)
    assert_it_is_shown(scope, ["Numbers of parameters", "Returns after"], ["Learning from scratch"])
    for run in scope["results"]["run"]:
        assert run.task.hmm.transition[0, 0, 0] == 0.3
        assert run.task.hmm.emission[0, :, 0].argmax() == 3  # The place at 90°.
    assert scope["recorded"].empty


@pytest.mark.slow
def test_chapter_11_gives_a_new_memory_a_row_in_under_20_lines(edited):
    edits = with_a_mingru("11_ladder")
    assert sum(new.count("\n") - old.count("\n") for old, new in edits) < 20
    text = CHAPTERS["11_ladder"].script.read_text("utf-8")
    others = re.search(r'(    "\w+": linmem\.rung.*\n)+', text)[0], ""
    rest = text[text.index("# %% [markdown]\n# ## Longer sequences") :], ""
    scope = edited("11_ladder", others, rest, *edits)
    ((figure, _),) = scope["shown"]["figures"]
    assert figure.axes[0].get_yticklabels()[0].get_text().startswith("mingru")
    (kl,) = scope["results"].query("method == 'mingru'")["kl"]
    assert any(list(line.get_xdata()) == [kl] for axes in figure.axes for line in axes.lines)


def chapter_7_on(edited, path, *edits):
    """Runs the part of the chapter that follows its `model`."""
    text = CHAPTERS["07_state_decoding"].script.read_text("utf-8")
    rest = text[text.index("# %% [markdown]\n# ## The theorem") :], ""
    return edited("07_state_decoding", ('model = ""', f"model = {str(path)!r}"), rest, *edits)


@pytest.mark.slow
def test_chapter_7_prints_the_best_delta_of_a_model_file(edited, tmp_path, capsys):
    path = tmp_path / "pump.yaml"
    path.write_text("transition: [[0.05, 0.95], [0.95, 0.05]]\nemission: [[0.9, 0.1], [0.2, 0.8]]")
    scope = chapter_7_on(edited, path, ('profile = "smoke"', 'profile = "quick"'))
    printed = float(re.search(r"The best δ is (\d\.\d+)", capsys.readouterr().out)[1])
    hmm = linmem.read_model(path)
    errors = [linmem.long_run_error(hmm, d, points=401).value for d in np.linspace(0.1, 1, 19)]
    assert linmem.long_run_error(hmm, printed, points=401).value < 1.02 * min(errors)
    assert scope["counts"]["alf_best"][0].value == pytest.approx(min(errors), rel=0.05)
    assert {row["task"] for row in scope["page"]._rows.values()} == {"own"}
    for _, caption in *scope["shown"]["tables"], *scope["shown"]["figures"]:
        assert "your file" in caption
        assert "sticky" not in caption


@pytest.mark.slow
def test_chapter_7_says_when_a_model_with_actions_is_outside_the_theorems(edited, tmp_path, capsys):
    path = tmp_path / "reset.npz"
    stay, reset = [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.9, 0.1]]
    np.savez(path, transition=[stay, reset], emission=stay, initial=[0.5, 0.5])
    scope = chapter_7_on(edited, path)
    assert "is not a permutation" in capsys.readouterr().out
    assert scope["many"].actions is not None


def test_chapter_7s_recipe_for_delta_spans_the_best_at_both_ends_of_its_slider():
    source = next(source for source, _ in code("07_state_decoding") if "def to_try" in source)
    exec(source[: source.index("\n\n\n")], scope := {"np": np})
    for epsilon in 0.1, 0.001:
        hmm = linmem.two_state(epsilon, 0.8, alternating=False)
        tried = scope["to_try"](epsilon)
        assert min(tried) < linmem.best_long_run_delta(hmm, points=201) < max(tried)


@pytest.mark.slow
def test_chapter_2s_slider_ranks_the_valleys_as_the_optimizer_does(edited, monkeypatch):
    data, text = {}, CHAPTERS["02_linearization_point"].script.read_text("utf-8")
    monkeypatch.setattr(page.Page, "interactive", lambda _, name, given, c: data.update(given))
    rest = text[text.index("# %% [markdown]\n# Here is the filter at the best") :], ""
    scope = edited("02_linearization_point", rest, ('profile = "smoke"', 'profile = "quick"'))
    lowest = data["points"][np.argmin(data["losses"])]
    assert lowest == pytest.approx(scope["fit"].point[0], abs=0.1)


@pytest.mark.slow
def test_chapter_3_follows_a_readers_model(edited, monkeypatch):
    reported = []
    monkeypatch.setattr(page.Page, "report", lambda _, task, *a, **k: reported.append(task))
    path = ROOT / "book/examples/machine.yaml"
    scope = edited("03_error_bound", ('model = ""', f"model = {str(path)!r}"))
    assert set(reported) == {"own"}
    assert scope["C"] == 2 / 8  # The machine has three states.
    tables, figures = scope["shown"]["tables"], scope["shown"]["figures"]
    assert "Your model" in tables[0][0]
    assert not any(re.search("casino|random", text + caption, re.I) for text, caption in tables)
    assert [("your model" in caption) for _, caption in figures] == [True] * 3


def test_chapter_3_refuses_a_model_that_is_outside_its_theorem(edited):
    path = ROOT / "book/examples/corridor.POMDP"
    with pytest.raises(linmem.NotApplicableError, match="without actions"):
        edited("03_error_bound", ('model = ""', f"model = {str(path)!r}"))


def test_the_filters_that_chapter_13_writes_out_are_the_librarys():
    scope, hmm = {"jax": jax, "jnp": jax.numpy}, linmem.casino(2)
    for source, _ in code("13_cost_of_linearity"):
        if source.startswith(("def belief(", "def beliefs(")):
            exec(source, scope)
    symbols = np.random.default_rng(0).integers(6, size=(300, 2))
    ells = np.log(hmm.emission[1:] / hmm.emission[0]).T[symbols].mT
    prior, point = np.log(hmm.initial[1:] / hmm.initial[0]), np.array([-1.0, -2.0])
    bayes, linear, none = (
        scipy.special.softmax(linmem.run(memory, symbols).features[256::8], axis=1)
        for memory in (
            linmem.BayesFilter(hmm),
            linmem.LinearizedFilter(hmm, point),
            linmem.MemorylessFilter(hmm),
        )
    )
    found, forgetful = scope["yardsticks"](hmm.transition, prior, ells)
    own = scope["errors"](point, scope["linearized"], hmm.transition, prior, ells, found)
    np.testing.assert_allclose(found, bayes, atol=1e-4)
    for errors, beliefs in (forgetful, none), (own, linear):
        np.testing.assert_allclose(errors, ((beliefs - bayes) ** 2).sum(1).mean(0), rtol=1e-2)
