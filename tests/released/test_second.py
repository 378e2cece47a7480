"""What 71ff8b9 wrote, in format 2, still opens."""

import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest
from released import subjects

import linmem
from linmem.runs import entries, plans
from linmem_book.records import files as records
from linmem_book.records import replay

SECOND = Path(__file__).with_name("second")
EXPECTED = json.loads((SECOND / "expected.json").read_text())


def blank(name):
    """A model of the right shape that holds only zeros, so that every number must be loaded."""
    shapes = eqx.filter_eval_shape(subjects.MODELS[name])
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype) if hasattr(x, "shape") else x, shapes)


def entry(name):
    return entries.read(SECOND / f"entries/{name}.npz", EXPECTED["entries"][name]["key"])


@pytest.mark.parametrize("name", EXPECTED["outputs"])
def test_its_weights_give_the_outputs_that_they_gave(name):
    model = linmem.load(SECOND / f"weights/{name}.npz", like=blank(name))
    np.testing.assert_allclose(subjects.outputs(model), EXPECTED["outputs"][name], atol=2e-5)


@pytest.mark.parametrize("name", EXPECTED["entries"])
def test_its_entries_and_checkpoints_open_whole(name):
    numbers = [np.asarray(leaf, float).ravel() for leaf in jax.tree.leaves(entry(name).value)]
    np.testing.assert_array_equal(np.concatenate(numbers), EXPECTED["entries"][name]["numbers"])


def test_what_it_wrote_under_numpy_2_0_opens():
    numbers, estimate = entries.read(SECOND / "numpy_2_0/entry.npz", "key").value
    assert (numbers.tolist(), estimate.value) == ([0, 1, 2], 0.5)
    model = linmem.load(SECOND / "numpy_2_0/weights.npz", like=blank("memoryless"))
    np.testing.assert_allclose(
        subjects.outputs(model), EXPECTED["outputs"]["memoryless"], atol=2e-5
    )


def test_its_named_tuples_keep_their_names():
    fit = entry("fit_linearization").value
    assert fit.loss == min(descent.losses.min() for descent in fit.descents)
    assert entry("evaluate").value["bayes"].kl.value == 0
    assert entry("sample").value.observations.shape == (5,)
    assert entry("long_run_error").value.discretization < 0.01
    assert len(entry("error_bounds").value.sharper) == 2
    assert isinstance(entry("ring_scores").value["return"], linmem.Estimate)


@pytest.mark.parametrize("name", subjects.SWEEPS)
def test_its_records_open_whole_and_are_of_todays_models(name):
    (experiment,) = plans.experiments(*subjects.SWEEPS[name], **subjects.SIZES)
    record = records.under(SECOND, "smoke")[f"{name}.{experiment.method_name}"]
    for metric, estimate in entry(f"{name}_scores").value.items():
        assert record.estimates[metric][:2] == estimate[:2]
    assert replay.difference(record, experiment) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", subjects.SWEEPS)
def test_its_records_replay(name):
    (experiment,) = plans.experiments(*subjects.SWEEPS[name], **subjects.SIZES)
    record = records.under(SECOND, "smoke")[f"{name}.{experiment.method_name}"]
    assert replay.fault(record, experiment) is None
