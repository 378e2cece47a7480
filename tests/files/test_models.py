import io
import json
import types

import numpy as np
import pytest
import yaml
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from linmem import InputError, convert_model, read_model

T, E, START = [[0.999, 1e-3], [0.3, 0.7]], [[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]], [0.2, 0.8]
MODEL = {"transition": T, "emission": E, "initial": START}


def npz(content):
    np.savez(buffer := io.BytesIO(), **content)
    return buffer.getvalue()


FORMATS = {"json": json.dumps, "yaml": yaml.safe_dump, "npz": npz}


def assert_is_the_model(hmm):
    for found, expected in (hmm.transition, T), (hmm.emission, E), (hmm.initial, START):
        np.testing.assert_allclose(found, expected)
    assert not hmm.transition_first


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "keys",
    [
        tuple(MODEL),
        ("transmat", "emissionprob", "startprob"),
        ("transmat_", "emissionprob_", "startprob_"),
        ("transition_matrix", "emission_probs", "initial_probs"),
    ],
)
def test_every_format_and_spelling_with_or_without_a_suffix(write, suffix, keys):
    content = dict(zip(keys, MODEL.values(), strict=True)) | {"states": ["é", "no"]}
    if "emission_probs" in content:
        content["emission_probs"] = [[row] for row in E]
    for name in f"m.{suffix.upper()}", "m":
        assert_is_the_model(hmm := read_model(write(FORMATS[suffix](content), name)))
        assert hmm.states == ("é", "no")


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_and_line_ends(write, suffix, encoding):
    text = json.dumps(MODEL | {"states": ["é", "b"]}, indent=1, ensure_ascii=False)
    hmm = read_model(write(text.replace("\n", "\r\n\r\n").encode(encoding), f"m.{suffix}"))
    assert_is_the_model(hmm)
    assert hmm.states == ("é", "b")


def test_yaml_types_nothing_by_itself(write):
    text = """
    states: [on, no]
    symbols: [1, 010, null]
    transition: [[0.999, 1e-3], [3E-1, 7/10]]
    emission: [&row [.5, .25, .25], *row]
    initial:
    """
    hmm = read_model(write(text, "m.yaml"))
    assert (hmm.states, hmm.symbols) == (("on", "no"), ("1", "010", "null"))
    np.testing.assert_allclose(hmm.transition, T)
    np.testing.assert_allclose(hmm.initial @ T, hmm.initial)


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": np.transpose(T).tolist()}, "looks transposed"),
        ({"transition": [T[0], [0.3, 0.6]]}, "transition row 1 sums to 0.9"),
        ({"transition": [[1.2, -0.2], T[1]]}, "transition row 0 holds -0.2"),
        ({"emission": [E[0], [0.5, float("nan"), 0.5]]}, "emission row 1"),
        ({"emission": [E[0], [0.5, True, 0.5]]}, "emission row 1"),
        ({"emission": [E[0], [0.5, 0.5]]}, "emission row 1 has 2 entries"),
        ({"initial": [0, 0]}, "initial sums to 0"),
        ({"transition": np.eye(3).tolist()}, "3 states, but emission has 2"),
        ({"transition": np.eye(2).tolist(), "initial": None}, "Give `initial`"),
        ({"transition": {"a": {"b": 1}}}, "transition names 'b', but the states are 'a'"),
        ({"inital": START, "initial": None}, "Did you mean 'initial'"),
        ({"transmat": T}, "mean the same"),
        ({"emission": None}, "no `emission`"),
        ({"states": "ab"}, "list of names"),
    ],
)
def test_a_wrong_model_names_the_file_and_the_cause(write, suffix, change, message):
    with pytest.raises(InputError, match=f"m.{suffix}: .*{message}"):
        read_model(write(FORMATS[suffix](MODEL | change), f"m.{suffix}"))


def test_rounding_and_unused_keys_draw_notes(write):
    with pytest.warns(UserWarning, match="sums to 0.999"):
        read_model(write(json.dumps(MODEL | {"emission": [[0.333] * 3, E[1]]}), "m.json"))
    with pytest.warns(UserWarning, match="not used: 'color'"):
        read_model(write(json.dumps(MODEL | {"color": "red"}), "m.json"))


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.yaml", LAUGHS, "more than 1,000,000 values"),
        ("m.yaml", "transition: &a [*a]", "no anchor"),
        ("m.yaml", "[" * 10_000 + "]" * 10_000, "nest"),
        ("m.json", "[" * 10_000 + "]" * 10_000, "nested|not look like a model"),
        ("m.json", '{"emission": [], "transition": ' + "[" * 500 + "]" * 500 + "}", "nested"),
        ("m.POMDP", "states: 1000000000", "over the limit"),
        ("m.POMDP", "states: 90000 actions: 2 observations: 2", "the limit"),
        ("m.yaml", "transition: !!python/tuple [1]", "line 1: .*tag"),
        ("m.npz", npz({"transition": np.array([{}], object)}), "plain arrays"),
        ("m.yaml", "transition: 1\ntransition: 2", "twice"),
        ("m.yaml", "a: 1\n---\na: 2", "2 YAML documents"),
        ("m.json", '{\n"transition": [1,]\n}', "line 2: this is not valid JSON"),
        ("m.json", "", "empty"),
        ("m.txt", "0 1 1 0", "not look like a model"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_model(write(content, name))


def test_models_from_other_libraries():
    peer = CategoricalHMM(2)
    with pytest.raises(InputError, match="fitted"):
        convert_model(peer)
    peer.transmat_, peer.emissionprob_, peer.startprob_ = map(np.array, MODEL.values())
    assert_is_the_model(convert_model(peer))
    with pytest.raises(InputError, match="GaussianHMM is not"):
        convert_model(GaussianHMM(2))
    named = types.SimpleNamespace  # The shape of dynamax's parameters.
    parts = {"initial": named(probs=START), "transitions": named(transition_matrix=T)}
    assert_is_the_model(convert_model(named(**parts, emissions=named(probs=np.array(E)[:, None]))))
