"""Models with Gaussian and Poisson emissions, from other libraries and from files."""

import collections
import io
import json
import types

import numpy as np
import pytest
import yaml
from hmmlearn import hmm as hmmlearn

import linmem
from linmem import InputError, Observed, convert_model, filter_sequences, read_model

T, START = [[0.9, 0.1], [0.2, 0.8]], [0.3, 0.7]
CHAIN = {"transition": T, "initial": START}


def peer(family, seed, states, width):
    """A seeded model of hmmlearn, and a sequence from it."""
    random = np.random.default_rng(seed)
    if family == "poisson":
        model = hmmlearn.PoissonHMM(states)
        model.lambdas_ = random.uniform(0.5, 30, (states, width))
    else:
        model = hmmlearn.GaussianHMM(states, family)
        model.means_ = random.normal(0, 2, (states, width))
        roots = random.normal(size=(states, width, width))
        full, diagonal = roots @ roots.mT + np.eye(width), random.uniform(0.2, 4, (states, width))
        layouts = {"full": full, "tied": full[0], "diag": diagonal, "spherical": diagonal[:, 0]}
        model.covars_ = layouts[family]
    model.startprob_ = random.dirichlet(np.ones(states))
    model.transmat_ = random.dirichlet(np.ones(states), states)
    return model, model.sample(40, random_state=seed)[0]


def score(hmm, data):
    (found,) = filter_sequences(hmm, linmem.read_sequences(data, hmm))
    return found.log_likelihood


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("family", ["full", "diag", "spherical", "tied", "poisson"])
def test_a_model_of_hmmlearn_and_its_saved_arrays_give_its_score(write, family, width):
    for seed in range(3):
        model, data = peer(family, seed, 3, width)
        hmm, expected = convert_model(model), model.score(data)
        assert hmm.family.observation_shape == ((width,) if width > 1 else ())
        assert score(hmm, data) == pytest.approx(expected, rel=1e-10)
        keys = ["lambdas_"] if family == "poisson" else ["means_", "covars_", "covariance_type"]
        arrays = {key: getattr(model, key) for key in ["transmat_", "startprob_", *keys]}
        np.savez(buffer := io.BytesIO(), **arrays)
        assert score(read_model(write(buffer.getvalue())), data) == pytest.approx(expected, 1e-10)


def test_a_fitted_spherical_model_whose_covars_hmmlearn_repeats():
    data = peer("spherical", 0, 3, 2)[1]
    model = hmmlearn.GaussianHMM(3, "spherical", n_iter=2, random_state=0).fit(data)
    saved = {key: getattr(model, key) for key in ("transmat_", "startprob_", "means_", "covars_")}
    for hmm in convert_model(model), convert_model(saved):
        assert score(hmm, data) == pytest.approx(model.score(data), rel=1e-10)


def dynamax(name, model, **emissions):
    """Parameters in the form that dynamax gives them."""
    initial = types.SimpleNamespace(probs=model.startprob_)
    moves = types.SimpleNamespace(transition_matrix=model.transmat_)
    parts = initial, moves, collections.namedtuple("Emissions", emissions)(**emissions)
    return collections.namedtuple(name, "initial transitions emissions")(*parts)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    ("family", "fields"),
    [
        ("full", lambda m: {"covs": m.covars_}),
        ("tied", lambda m: {"cov": m.covars_[0]}),
        ("diag", lambda m: {"scale_diags": np.diagonal(m.covars_, 0, 1, 2) ** 0.5}),
        ("spherical", lambda m: {"scales": m.covars_[:, 0, 0] ** 0.5}),
        (
            "full",
            lambda m: {
                "cov_diag_factors": np.full(m.means_.shape, 0.5),
                "cov_low_rank_factors": np.linalg.cholesky(m.covars_ - np.eye(m.n_features) / 2),
            },
        ),
        ("poisson", lambda m: {"rates": m.lambdas_}),
    ],
)
def test_the_parameters_of_dynamax(family, fields, width):
    model, data = peer(family, 1, 3, width)
    means = {} if family == "poisson" else {"means": model.means_}
    hmm = convert_model(dynamax("Params", model, **means, **fields(model)))
    assert score(hmm, data) == pytest.approx(model.score(data), rel=1e-10)


def test_another_family_is_refused_by_its_name():
    class StudentHMM(hmmlearn.GaussianHMM):
        def _compute_log_likelihood(self, X): ...

    model, others = peer("diag", 0, 2, 1)[0], [hmmlearn.GMMHMM(2), StudentHMM(2)]
    for other in others:
        vars(other).update(vars(model))
    others.append(dynamax("ParamsGammaHMM", model, concentration=[1, 2], rate=[1, 2]))
    others.append(dynamax("ParamsMultinomialHMM", model, probs=np.full((2, 1, 2), 0.5)))
    for other in others:
        with pytest.raises(InputError, match=f"{type(other).__name__}.*another family.*Emission"):
            convert_model(other)
    with pytest.raises(InputError, match="GaussianHMM is not a fitted model"):
        convert_model(hmmlearn.GaussianHMM(2))


@pytest.mark.parametrize(
    "keys",
    [
        {"means": [1, 5], "covars": [4, 9]},
        {"means_": [[1], [5]], "covars_": [[[4]], [[9]]], "covariance_type": "diag"},
        {"mu": [1, 5], "sigma2": [4, 9], "family": "Normal"},
        {"mean": [1, 5], "sd": [2, 3], "features": ["rate"]},
        {"emission_means": [[1], [5]], "Sigma": [[[4]], [[9]]]},
        {"states": ["a", "b"], "means": {"b": 5, "a": 1}, "variances": {"a": 4, "b": 9}},
        {"emission": {"type": "gaussian", "means": [1, 5], "stds": [2, 3]}},
        {"emissions": [{"mean": 1, "variance": 4}, {"mean": 5, "variance": 9}]},
        {"states": ["a", "b"], "emission": {"b": {"mu": 5, "sd": 3}, "a": {"mu": 1, "sd": 2}}},
    ],
)
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_one_gaussian_model_in_its_usual_spellings(write, keys, dump):
    emission = read_model(write(dump(CHAIN | keys))).emission
    assert (emission.means.tolist(), emission.covariances.tolist()) == ([1, 5], [4, 9])


@pytest.mark.parametrize(
    "keys",
    [
        {"lambdas": [1, 5]},
        {"lambda": [[1], [5]]},
        {"rates": [1, 5]},
        {"means": [1, 5], "family": "poisson"},
    ],
)
def test_one_poisson_model_in_its_usual_spellings(keys):
    assert convert_model(CHAIN | keys).emission.rates.tolist() == [1, 5]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"covars": 3}, [[3, 3], [3, 3]]),
        ({"covars": [[1, 2], [3, 4]]}, [[1, 2], [3, 4]]),
        ({"covars": [[1, 2], [2, 1]]}, [[1, 2], [2, 1]]),
        ({"variances": [[2, 1], [1, 2]]}, [[2, 1], [1, 2]]),
        ({"covars": [[2, 1], [1, 2]], "covariance_type": "diag"}, [[2, 1], [1, 2]]),
        ({"covars": [[2, 1], [1, 2]], "covariance_type": "tied"}, [[[2, 1], [1, 2]]] * 2),
        ({"covars": [[2, -1], [-1, 2]]}, [[[2, -1], [-1, 2]]] * 2),
    ],
)
def test_as_many_states_as_columns(keys, expected):
    hmm = convert_model(CHAIN | {"means": [[0, 1], [2, 3]]} | keys)
    assert hmm.emission.covariances.tolist() == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"means": [1, 5]}, "it has `means`. For Gaussian measurements, give .*`covars`"),
        ({"means": [1, 5], "sigma": [2, 3]}, "standard deviation or a variance.*`stds`"),
        ({"means": [1, 5], "stds": [2, -3]}, "positive standard deviation"),
        ({"means": [1, 5], "stds": [2, 3], "covars": [4, 9]}, "`covars` and `stds`"),
        ({"means": [1, 5], "covars": [1, 1], "lambdas": [1, 2]}, "`lambdas` alone"),
        ({"means": [1, 5, 6], "covars": [1, 1]}, r"shape \(3,\), and there are 2 states"),
        ({"means": [[1, 5]] * 3, "covars": 1}, "looks transposed"),
        ({"means": [1, 5], "covars": [1, 1, 1]}, r"covariances have the shape \(3,\)"),
        ({"means": [1, "x"], "covars": 1}, r"means\[1\] is 'x'"),
        ({"means": [1, 5], "covars": [1, 0]}, "positive"),
        ({"means": [[0, 1]] * 2, "covars": [[[1, 2], [2, 1]]] * 2}, "positive definite"),
        ({"means": [[0, 1]] * 2, "covars": [[2, 1], [1, 2]]}, "covariance_type: diag"),
        ({"means": {"a": 1, "b": 5}, "covars": {"a": 1}}, "covars names 'a', but the states"),
        ({"means": [[[1], [2]]] * 2, "covars": 1}, "mixture.*Emission"),
        ({"means": [1, 5], "covars": 1, "df": [3, 3]}, "'df' belongs to Student's t.*Emission"),
        ({"means": [1, 5], "covars": 1, "distribution": "lognormal"}, "'lognormal'.*Emission"),
        ({"means": [1, 5], "covars": 1, "scaler_mean": [7]}, "fitted to rescaled data"),
        ({"lambdas": [1, -5]}, "negative"),
        ({"averages": [1, 5]}, "no `emission` among its keys.*`means` and `covars`"),
    ],
)
def test_a_wrong_model_names_the_file_and_the_cause(write, keys, message):
    with pytest.raises(InputError, match=f"m.json: .*{message}"):
        read_model(write(json.dumps(CHAIN | keys), "m.json"))


def test_a_model_of_symbols_may_have_other_keys_with_these_names():
    with pytest.warns(UserWarning, match="not used: 'means', 'df'"):
        assert convert_model(CHAIN | {"emission": T, "means": [3, 4], "df": 2}).n_symbols == 2


def test_a_model_of_measurements_has_no_use_for_symbols():
    with pytest.warns(UserWarning, match="not used: 'symbols'"):
        assert (
            convert_model(CHAIN | {"means": [1, 5], "covars": 1, "symbols": ["X"]}).symbols is None
        )


@pytest.mark.parametrize(
    ("means", "covars"),
    [
        ("1\n5", "4,9"),
        ("calm,storm\n1,5", "state,variance\nstorm,9\ncalm,4"),
        (",0\n0,1\n1,5", "mean\n4\n9"),
        ("storm;5,0\ncalm;1,0", "4 9"),
    ],
)
def test_a_folder(write, tmp_path, means, covars):
    write(",calm,storm\ncalm,0.9,0.1\nstorm,0.2,0.8", "transition.csv")
    write("0.5,0.5", "initial.csv"), write(means, "means.csv"), write(covars, "covars.csv")
    emission = read_model(tmp_path).emission
    assert (emission.means.tolist(), emission.covariances.tolist()) == ([1, 5], [4, 9])


@pytest.mark.parametrize(
    "keys",
    [
        {"feature_names": ["x", "y"], "means": [[0, 9], [1, 7]], "variances": [[1, 2], [3, 4]]},
        {"means": [{"x": 0, "y": 9}, {"y": 7, "x": 1}], "stds": [{"y": 2, "x": 1}] * 2},
        {"columns": ["x", "y"], "lambdas": [[1, 9], [2, 7]]},
    ],
)
def test_the_columns_that_a_model_names_are_found_in_any_order(write, keys):
    hmm = convert_model(CHAIN | keys)
    (found,) = filter_sequences(hmm, [Observed("", [[1, 8], [0, 9]])])
    assert score(hmm, write("y,other,X\n8,5,1\n9,6,0")) == pytest.approx(found.log_likelihood)
    with pytest.raises(InputError, match=r"there is no 'x'.*--column"):
        score(hmm, write("y,z\n8,1\n9,0"))
