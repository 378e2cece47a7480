import json
import re

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import linmem
from linmem import HMM, files

PAGE = (files.sources() / "book/manual/assess.md").read_text("utf-8")
MANUAL = {}
exec(re.search(r"```python\n(import numpy.*?)\nsymbols =", PAGE, re.DOTALL)[1], MANUAL)
SYMBOLS = np.random.default_rng(0).integers(3, size=40)
EMISSION = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]]
# The first two states swap, and nothing is likely to return to the third.
SWAP = np.array([[0, 1, 0], [1, 0, 0], [1, 0, 0]])
KINDS = {
    "linearized": lambda hmm: linmem.LinearizedFilter(hmm, [0.5, -1]),
    "from_point": lambda hmm: linmem.LinearizedFilter(hmm, [0.5, -1], from_point=True),
    "alf": lambda hmm: linmem.ALF(hmm, 0.3, rescaled=True, strict=False),
    "forgetful": lambda hmm: linmem.ALF(hmm, 1, strict=False),
    "kalman": linmem.KalmanFilter,
}


def library(memory, observations, actions=None):
    with jax.enable_x64():
        return softmax(np.array(linmem.run(memory, observations, actions).features), axis=1)


def by_the_manual(c, symbols):
    with np.errstate(divide="ignore"):
        if "gain" in c:
            return np.array(list(MANUAL["run_kalman_filter"](c, symbols)))
        return np.array(list(MANUAL["run_logit_filter"](c, np.log(c["emission"].T[symbols]))))


@pytest.mark.parametrize("transition_first", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_manuals_numpy_equals_the_library(x64, kind, transition_first):
    hmm = HMM(0.7 * SWAP + 0.1, EMISSION, [0.2, 0.3, 0.5], transition_first=transition_first)
    memory = KINDS[kind](hmm)
    found = by_the_manual(linmem.coefficients(memory), SYMBOLS)
    assert found == pytest.approx(library(memory, SYMBOLS), abs=1e-10)


@pytest.mark.parametrize(
    ("initial", "transition_first"), [([0.2, 0.8, 0], False), ([0.2, 0.3, 0.5], True)]
)
def test_the_exact_filters_coefficients_give_the_bayes_filter(x64, initial, transition_first):
    hmm = HMM(SWAP, EMISSION, initial, transition_first=transition_first)
    found = by_the_manual(linmem.coefficients(linmem.ExactLinearFilter(hmm)), SYMBOLS)
    assert found == pytest.approx(library(linmem.BayesFilter(hmm), SYMBOLS), abs=1e-10)


@pytest.mark.parametrize("kind", ["linearized", "alf", "kalman"])
def test_each_step_uses_the_arrays_of_the_action_before_its_observation(x64, make_model, kind):
    hmm, actions = make_model(0, 3, 3, actions=2, transition_first=True), SYMBOLS[::-1] % 2
    memory = KINDS[kind](hmm)
    arrays, step = linmem.coefficients(memory), 0

    class Current(dict):
        def __getitem__(self, name):
            array = super().__getitem__(name)
            return array if name == "decay" else array[actions[step]]

    rows = np.log(arrays["emission"][actions, :, SYMBOLS])
    if kind == "kalman":
        beliefs = MANUAL["run_kalman_filter"](Current(arrays), SYMBOLS)
    else:
        beliefs = MANUAL["run_logit_filter"](Current(arrays), rows)
    for expected in library(memory, SYMBOLS, actions):
        assert next(beliefs) == pytest.approx(expected, abs=1e-10)
        step += 1


def test_the_json_of_a_gaussian_model_runs_without_the_library():
    hmm = HMM([[0.9, 0.1], [0.2, 0.8]], linmem.Gaussian([0, 1], [1, 2]))
    found, values = linmem.assess(hmm, length=64), np.random.default_rng(0).normal(size=30)
    memories = json.loads(json.dumps(linmem.report_data(found), allow_nan=False))["memories"]
    assert [name for name in memories if memories[name]["coefficients"]] == ["linearized", "alf"]
    for name in "linearized", "alf":
        c = {key: np.array(value) for key, value in memories[name]["coefficients"].items()}
        rows = [stats.norm.logpdf(y, c["means"], np.sqrt(c["covariances"])) for y in values]
        expected = library(found.filters[name].filter, values)
        assert np.array(list(MANUAL["run_logit_filter"](c, rows))) == pytest.approx(expected)


def test_a_filter_that_is_not_linear_has_no_coefficients():
    merging = HMM(SWAP, EMISSION, [0.2, 0.3, 0.5])
    for memory, reason in (
        (linmem.BayesFilter(merging), "no such coefficients"),
        (linmem.LinearizedFilter(merging, 0.0), "linearized_alone"),
        (linmem.ExactLinearFilter(merging), "never returns to"),
    ):
        with pytest.raises(linmem.NotApplicableError, match=reason):
            linmem.coefficients(memory)
