import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import linmem
from linmem import S5, DeepALF
from linmem.memory.base import Inputs, fresh
from linmem.memory.deep_alf import PARTS
from linmem.memory.s5 import hippo

KEY = jax.random.key(0)
RING = linmem.ringworld().hmm


@pytest.mark.parametrize(
    "make",
    [
        lambda: S5(4, 4, width=6, depth=2, key=KEY),
        lambda: S5(4, 4, width=6, depth=2, reference=True, key=KEY),
        lambda: DeepALF(RING, random=PARTS, key=KEY),
    ],
    ids=["s5", "reference_s5", "deep_alf"],
)
def test_the_scan_equals_the_steps_across_resets_with_gradients(x64, make):
    memory = make()
    _, symbols, actions = linmem.sample(RING, 7, 3, key=KEY)
    resets = jnp.zeros((7, 3), bool).at[(0, 3, 4, 6), (0, 1, 1, 2)].set(True)
    inputs = Inputs(symbols.at[2, 1].set(linmem.MISSING), actions, resets)
    state = jax.tree.map(lambda x: x + 0.3, fresh(memory, 3))

    def by(scan):
        def total(memory):
            found = scan(memory, state, inputs)
            return jnp.sin(found.features).sum(), found

        return eqx.filter_jit(eqx.filter_grad(total, has_aux=True))(memory)

    fast, slow = by(type(memory).scan), by(linmem.Memory.scan)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-10), fast, slow)
    assert all(abs(gradient).max() > 0 for gradient in jax.tree.leaves(fast[0]))


def test_deep_alf_at_its_true_start_is_alf(x64):
    _, symbols, actions = linmem.sample(RING, 30, 2, key=KEY)
    deep, plain = (
        linmem.run(memory, symbols, actions).features
        for memory in (DeepALF(RING, 0.2, key=KEY), linmem.ALF(RING, 0.2))
    )
    np.testing.assert_allclose(deep, plain, atol=1e-12)


def test_each_start_randomizes_only_its_own_part():
    true = jax.tree.leaves(DeepALF(RING, key=KEY))
    for index, part in enumerate(PARTS):
        leaves = jax.tree.leaves(DeepALF(RING, random=[part], key=KEY))
        changed = [not np.allclose(a, b) for a, b in zip(true, leaves, strict=True)]
        assert np.flatnonzero(changed).tolist() == [index]


def test_deep_alf_has_no_true_start_off_a_ring():
    with pytest.raises(linmem.NotApplicableError, match="like a ring"):
        DeepALF(linmem.HMM(np.eye(3)[[0, 2, 1]], np.ones((3, 1)), [1, 0, 0]), key=KEY)


def test_hippo_diagonalizes_the_normal_part_of_legs():
    roots = np.sqrt(2 * np.arange(8) + 1)
    legs = -np.tril(np.outer(roots, roots), -1) - np.diag(np.arange(1, 9))
    poles, vectors = hippo(8)
    rebuilt = 2 * (vectors * poles @ vectors.conj().T).real
    np.testing.assert_allclose(rebuilt, legs + np.outer(roots, roots) / 2, atol=1e-12)


def test_the_hold_is_scipys(x64):
    layer = S5(4, 4, width=2, key=KEY).layers[0]
    system = [[complex(*layer.poles[:, 0])]], np.array(layer.into[0] + 1j * layer.into[1])
    step = float(np.exp(layer.log_steps[0]))
    held = scipy.linalg.expm(
        step * np.block([[np.array(system[0]), system[1]], [np.zeros((2, 3))]])
    )
    decays, into = layer.discretize()
    np.testing.assert_allclose([decays[0], *into[0]], held[0])
    assert 0.001 <= step <= 0.1


def test_only_the_default_form_clips_its_poles():
    for reference in False, True:
        layer = S5(4, 4, width=2, reference=reference, key=KEY).layers[0]
        layer = eqx.tree_at(lambda it: it.poles, layer, jnp.ones((2, 1)))
        assert (abs(layer.discretize()[0]) > 1).item() == reference


def test_the_reference_form_starts_at_the_scales_of_lecun_normal():
    agent = linmem.Agent(S5(4, 4, width=64, reference=True, key=KEY), gain=2, key=KEY)
    layer = agent.memory.layers[0]
    fan_in_of_c = jax.nn.initializers.lecun_normal()(KEY, (64, 64, 2)).std()
    assert layer.out_of.std() == pytest.approx(float(fan_in_of_c), rel=0.05)
    assert layer.gated.weight.std() == pytest.approx(1 / 8, rel=0.05)
    np.testing.assert_allclose(scipy.linalg.svdvals(agent.critic[1].weight), 2, rtol=1e-4)
