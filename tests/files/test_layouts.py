"""The ways in which people lay out sequences and models, held to log-likelihoods worked by hand."""

import gzip
import io
import json
import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from hmmlearn.hmm import CategoricalHMM

import linmem
from linmem import HMM, InputError

T, E = [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.2], [0.3, 0.7]]
M, NAMED = HMM(T, E, [0.5, 0.5]), HMM(T, E, [0.5, 0.5], symbols=["dry", "wet"])
UP, DOWN, GAP, RISE = -1.660731, -1.537117, -1.642478, -2.445301  # 0 1; 1 0; 0 ? 1; 0 1 1
BOTH = [[0, 1], [1, 0]]


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


@pytest.fixture
def score(write):
    def run(data, hmm=M, **options):
        source = write(data) if isinstance(data, str | bytes) else data
        found = linmem.filter_sequences(hmm, linmem.read_sequences(source, hmm, **options))
        return pytest.approx([each.log_likelihood for each in found], abs=1e-6)

    return run


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("user_id,time,symbol\nu,1,0\nu,2,1\nv,1,1\nv,2,0", {}),
        ("animal;time;symbol\nu;1;0\nv;1;1\nu;2;1\nv;2;0", {}),
        ("ID\tstep\ty\n7\t0\t0\n7\t1\t1\n8\t0\t1\n8\t1\t0", {}),
        ("a,b,c\nu,0,0\nu,0,1\nv,1,1\nv,1,0", {"symbol_column": "C", "sequence_column": "a"}),
        ("u 0\nu 1\nv 1\nv 0", {"symbol_column": "2", "sequence_column": 1}),
        ("id,t1,t2,t3\nu,0,1,\nv,1,0,", {}),
        ("id,age,m1,m2\nu,30,0,1\nv,40,1,0", {}),
        ("who,Jan,Feb\nu,0,1\nv,1,0", {"wide": True}),
        ("u,0,1\nv,1,0", {"wide": True, "sequence_column": 1}),
        ("0,1\n0,1\n1,0", {"header": True}),
        (pd.DataFrame(BOTH).to_csv(), {}),
        ("id,t10,t2\nu,1,0\nv,0,1", {}),
        ("sep=;\nOur weather;;\n\nid;t1;t2\nu;0;1\nv;1;0", {}),
        ("id,2019,2020\nu,0,1\nv,1,0", {}),
        ("u,0,1\nv,1,0", {"wide": True}),
        ('"subject" "y"\n"1" "u" 0\n"2" "u" 1\n"3" "v" 1\n"4" "v" 0', {}),
        (saved(np.savez, sequences=[0, 1, 1, 0], lengths=[2, 2]), {}),
        ({0: [0, 1], 1: [1, 0]}, {}),
        ({"symbols": [[0, 1, 1], [1, 0, 0]], "lengths": [2, 2]}, {}),
        (pl.DataFrame({"subject": list("uuvv"), "y": [0, 1, 1, 0]}), {}),
        (pd.Series([0, 1, 1, 0], pd.Index(list("uuvv"), name="subject")), {}),
        (
            pd.DataFrame({"id": list("uuvv"), "y": [0, 1, 1, 0]}).set_index("id", drop=False),
            {},
        ),
        (saved(np.savetxt, BOTH, delimiter=",", header="two runs"), {}),
        (saved(np.savetxt, BOTH), {}),
        (saved(np.save, BOTH), {}),
        (saved(np.savez, *BOTH), {}),
        (saved(np.savez, X=[[0], [1], [1], [0]], lengths=[2, 2]), {}),
        (saved(np.savez, symbols=[[0, 1, -1], [1, 0, -1]], lengths=[2, 2]), {}),
        (saved(np.savez, symbol=[0, 1, 1, 0], sequence=list("uuvv")), {}),
        (gzip.compress(b">u\n01\n>v\n10\n"), {}),
        (BOTH, {}),
        (np.array(BOTH, bool), {}),
        (pd.DataFrame(BOTH), {}),
        (pd.DataFrame({"subject": list("uuvv"), "y": [0.0, 1, 1, 0]}).set_index("subject"), {}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else type(value).__name__,
)
def test_two_sequences_in_every_layout(score, capsys, data, options):
    assert score(data, **options) == [UP, DOWN]
    (said,) = capsys.readouterr().err.splitlines()
    assert "read 2 sequences with 4 symbols from" in said


@pytest.mark.parametrize(
    "data",
    [
        "0,0;1,0;1,0",
        "t;symbol\n1;0,0\n2;1,0\n3;1,0",
        "id,symbol\n1,0\n2,1\n3,1",
        "state_id,symbol\na,0\na,1\nb,1",
        "time symbol\n1 0\n2 1\n3 1\n",
        "y\n0\n1\n1",
        saved(np.savetxt, [0, 1, 1]),
        saved(np.savetxt, [[0, 1, 1]]),
        saved(np.save, [[0], [1], [1]]),
        pd.Series([0, 1, 1]).to_csv(),
        pd.Series([0, 1, 1]),
        jnp.array([0, 1, 1]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else type(value).__name__,
)
def test_one_sequence_in_every_layout(score, data):
    assert score(data) == [RISE]


def test_quoted_names_in_a_wide_table(score, write):
    text = '"id","t1","t2"\n"u","dry","wet"\n"v","wet","dry"'
    assert score(text, NAMED) == score(BOTH, NAMED).expected
    assert score(text, NAMED) == [UP, DOWN]
    assert [each.name for each in linmem.read_sequences(write(text), NAMED)] == ["u", "v"]


@pytest.mark.parametrize(
    "data",
    [
        "0\t\t1",
        "t1,t2,t3\n0,,1",
        pl.DataFrame({"y": [0.0, np.nan, 1.0]}),
        np.ma.array([0, 0, 1], mask=[0, 1, 0]),
        np.array([0, np.nan, 1]),
        [0, None, 1],
        [0, linmem.MISSING, 1],
        pd.DataFrame({"symbol": pd.array([0, None, 1], "Int64")}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else type(value).__name__,
)
def test_a_gap_is_a_step(score, data):
    with pytest.warns(UserWarning, match="Missing observations: 1"):
        assert score(data) == [GAP]


def test_a_mask_counts_wherever_symbols_go_in():
    masked = np.ma.array([0, 0, 1], mask=[0, 1, 0])
    (found,) = linmem.filter_sequences(M, [linmem.Observed("", masked)])
    state = linmem.run(linmem.BayesFilter(M), masked).state
    assert [found.log_likelihood, state.log_likelihood] == pytest.approx([GAP, GAP], abs=1e-6)


def test_doubtful_readings_are_settled_by_the_option_that_is_named(score):
    with pytest.raises(InputError, match=r"line 3: .*--blank-lines split"):
        score("0\n1\n\n1\n0")
    assert score("0\n1\n\n1\n0", blank_lines="split") == [UP, DOWN]
    assert score("0\n1\n\n1", join=True) == [RISE]
    with pytest.raises(InputError, match=r"look like 2 columns.*--symbol-column.*--wide"):
        score("0\t1\n" * 24)
    assert score("0\t1\n" * 24, symbol_column=2) == score("1" * 24).expected
    assert score("0\t1\n" * 24, wide=True) == [UP] * 24
    four, text = linmem.random_hmm(2, 4, seed=0), "0,1,2\n3,3,0\n1,0,2"
    with pytest.raises(InputError, match="--header or --no-header"):
        score(text, four)
    assert score(text, four, header=True) == score("330\n102", four).expected
    assert score(text, four, header=False) == score("012\n330\n102", four).expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("user_id,session,symbol\nu,1,0\nu,2,1\nv,1,1\nv,1,0", "--sequence-column"),
        ("y,truth\n0,1\n1,1", "'y', 'truth' could each hold.*--symbol-column.*--wide"),
        ("u,0,1\nv,1,0", "--sequence-column and --wide"),
        ("0,1;1,0", "'0,1' is not a number"),
        (np.zeros((5, 2), int), "--wide"),
        (pd.DataFrame(np.zeros((5, 2), int)), "--wide"),
        ("y,truth\n0,1\n1,1\n1,0\n7,0", "'y', 'truth' could each hold"),
        ("??\n0\n1\n0x", "line 4"),
        (">u\n0 -1", "'-' is not a number"),
        ([0, [1, 0]], "uneven"),
        ([linmem.Observed("u", [0, 1])], "uneven"),
        ({"s1": [0], "s2": [1], "lengths": [1, 1]}, "Keep one way"),
        (pickle.dumps(BOTH), "pickle"),
        (saved(np.savez, y=[0], truth=[1]), "--symbol-column"),
        (saved(np.savez, X=[0, 1], lengths=[3]), "add up to 2"),
        (np.array([0, 1, 2.5]), "position 3.*2.5"),
        (np.zeros((2, 2, 2)), "shape"),
        (object(), "shape"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else type(value).__name__,
)
def test_where_two_readings_differ_it_asks(score, data, message):
    with pytest.raises(InputError, match=message):
        score(data)


def test_a_clock_does_not_split_sequences(score):
    days = "date,time,symbol\nMon,am,0\nMon,pm,1\nTue,am,1\nTue,pm,0"
    assert score(days) == score("0110").expected
    assert score("day,hour,symbol\n1,1,0\n1,2,1\n2,1,1") == [RISE]
    trials = "trial,t,symbol\n1,1,0\n1,2,1\n2,1,1\n2,2,0"
    with pytest.raises(InputError, match=r"line 4: .*'t' goes back.*--sequence-column"):
        score(trials)
    assert score(trials, order="file") == score("0110").expected
    assert score(trials, sequence_column="trial") == [UP, DOWN]
    with pytest.raises(InputError, match=r"only one row.*--join"):
        score("id,symbol\n" + "".join(f"{row},0\n" for row in (1, 2, 2, 3, 4, 5, 6, 7, 8)))


def test_a_bad_first_symbol_is_not_a_header(score):
    with pytest.raises(InputError, match=r"line 1.*'Dyr' is not a symbol"):
        score("Dyr\nwet\ndry", NAMED)
    assert score("0,1,2\n0,1,1") == [RISE]
    with pytest.warns(UserWarning, match="Missing observations: 1"):
        assert score("y\nNA\n1") == score("?1").expected


def test_numbers_in_arrays_are_indices_of_named_symbols(score):
    assert score({"symbol": [0, 1, 1, 0], "sequence": list("uuvv")}, NAMED) == [UP, DOWN]
    assert score(np.array([[7, 0], [7, 1]]), NAMED, symbol_column=2) == [UP]
    assert score({"X": [0, 1, 1], "symbols": ["dry", "wet"]}, NAMED) == [RISE]
    with pytest.warns(UserWarning, match="Missing observations: 1"):
        assert score([0, None, 1], NAMED) == [GAP]
    with pytest.raises(InputError, match="no array 'usr'"):
        score({"symbol": [0, 1], "user": [1, 2]}, sequence_column="usr")


def test_actions_by_another_name_and_in_arrays(write):
    hmm = HMM([T, T], E, [0.5, 0.5], actions=["stay", "go"])
    table = write("move,y\ngo,0\nstay,1")
    arrays = {"observations": [0, 1], "actions": ["go", "stay"]}
    for (found,) in (
        linmem.read_sequences(table, hmm, action_column="move"),
        linmem.read_sequences(arrays, hmm),
    ):
        assert (found.observations.tolist(), found.actions.tolist()) == ([0, 1], [1, 0])


def test_fasta_gaps_and_names(write):
    dna = HMM([[1]], [[0.25] * 4], symbols=list("ACGT"))
    with pytest.warns(UserWarning, match="gaps were left out: 1"):
        found = linmem.read_sequences(write(">sample 1\nAC-GT\n>sample 2\nA\n>x\nA\n>x\nC"), dna)
    assert found[0].observations.tolist() == [0, 1, 2, 3]
    assert [each.name for each in found] == ["sample 1", "sample 2", "x (3)", "x (4)"]


def likelihood(hmm, symbols=(0, 1)):
    (found,) = linmem.filter_sequences(hmm, [linmem.Observed("", list(symbols))])
    return pytest.approx(found.log_likelihood, abs=1e-6)


BY_NAME = {
    "transition": {"a": {"a": 0.9, "b": 0.1}, "b": {"b": 0.8, "a": 0.2}},
    "emission": {"b": {"dry": 0.3, "wet": 0.7}, "a": {"wet": 0.2, "dry": 0.8}},
    "initial": {"b": 0.5, "a": 0.5},
}


def test_dictionaries_by_name(write):
    frames = {k: pd.DataFrame(v).T if k != "initial" else pd.Series(v) for k, v in BY_NAME.items()}
    from_file = linmem.read_model(write(json.dumps(BY_NAME), "m.json"))
    for hmm in from_file, linmem.convert_model(BY_NAME), linmem.convert_model(frames):
        assert (hmm.states, hmm.symbols, likelihood(hmm)) == (("a", "b"), ("dry", "wet"), UP)
    assert likelihood(linmem.convert_model(BY_NAME | {"initial": {"b": 1}})) == -1.714798
    acting = linmem.convert_model(BY_NAME | {"transition": {"go": BY_NAME["transition"]}})
    assert (acting.actions, acting.transition.tolist()) == (("go",), [T])


@pytest.mark.parametrize(
    "keys",
    [
        ("A", "B", "pi"),
        ("trans_p", "emit_p", "start_p"),
        ("transmat", "obsmat", "prior"),
        ("TRANS", "EMIS", "p0"),
        ("transitionProbabilities", "emission-matrix", "initial_distribution"),
    ],
)
def test_usual_spellings_in_json_and_matlab(write, keys):
    content = dict(zip(keys, (T, E, [0, 1]), strict=True))
    in_struct = {"hmm": content | {"states": np.array(["a", "b"], object)}}
    for data in json.dumps(content), *(saved(scipy.io.savemat, x) for x in (content, in_struct)):
        assert likelihood(linmem.read_model(write(data))) == -1.714798


@pytest.mark.parametrize("style", ["savetxt", "labeled", "numbered", "german", "r"])
def test_a_folder_of_matrices(tmp_path, style):
    for key, name in {"transition": "A", "emission": "emissions", "initial": "pi"}.items():
        path, table = tmp_path / f"{name}.csv", getattr(M, key)
        labeled = pd.DataFrame(table, ["a", "b"], ["a", "b"] if key == "transition" else None)
        labeled.columns = ["dry", "wet"] if key == "emission" else labeled.columns
        labeled = labeled.iloc[::-1] if key == "emission" else labeled
        match style:
            case "savetxt":
                np.savetxt(path, table, delimiter=",")
            case "numbered":
                pd.DataFrame(table).to_csv(path)
            case "r":
                labeled.to_csv(path, sep=" ", index_label=False)
            case _:
                labeled.to_csv(path, **{"sep": ";", "decimal": ","} if style == "german" else {})
    assert likelihood(linmem.read_model(tmp_path)) == UP


@pytest.mark.parametrize(
    "files",
    [
        (
            '"","V1","V2"\n"1",.9,.1\n"2",.2,.8',
            '"V1" "V2"\n"1" .8 .2\n"2" .3 .7',
            '"","x"\n"1",.5\n"2",.5',
        ),
        (".9,.1,\n.2,.8,\n", ".8;.2;;\n.3;.7;;\n;;;", ".5,.5,"),
    ],
    ids=["r", "trailing"],
)
def test_a_folder_as_r_and_spreadsheets_save_it(tmp_path, write, files):
    for name, content in zip(("transition", "emission", "initial"), files, strict=True):
        write(content, f"{name}.csv")
    write("high pressure\nlow pressure", "states.csv")
    hmm = linmem.read_model(tmp_path)
    assert (hmm.states, hmm.symbols, likelihood(hmm)) == (
        ("high pressure", "low pressure"),
        None,
        UP,
    )
    write("\n", "initial.csv")
    with pytest.raises(InputError, match=r"initial\.csv: the file is blank"):
        linmem.read_model(tmp_path)


def test_names_beside_plain_lists():
    plain = {"transition": T, "emission": E}
    assert likelihood(linmem.convert_model(plain | {"initial": {1: 1, 0: 0}})) == -1.714798
    assert linmem.convert_model(plain | {"initial": {"b": 1, "a": 0}}).states == ("b", "a")


def test_a_workspace_holds_more_than_the_model(write):
    path = [1, 2, 2, 1]
    workspace = {"A": T, "B": E, "pi": [0.5, 0.5], "T": 4, "O": path, "states": path}
    with pytest.warns(UserWarning, match="not used: 'T', 'O', 'states', 'status'"):
        hmm = linmem.read_model(write(saved(scipy.io.savemat, workspace | {"status": "draft"})))
    assert likelihood(hmm) == UP
    with pytest.raises(InputError, match="'A' and 'estTR' mean the same"):
        linmem.read_model(write(saved(scipy.io.savemat, workspace | {"estTR": T, "estE": E})))


def test_what_a_model_leaves_out_or_adds_is_said(write):
    model = {"transition": T, "emission": E}
    with pytest.warns(UserWarning, match="starts from its stationary distribution"):
        linmem.read_model(write(json.dumps(model)))
    with pytest.warns(UserWarning, match="not used: 'n_states', 'T'"):
        extra = {"initial": [0.5, 0.5], "n_states": 2, "T": 100}
        assert likelihood(linmem.read_model(write(json.dumps(model | extra)))) == UP


def test_other_libraries_models(write):
    peer = CategoricalHMM(2)
    peer.transmat_, peer.emissionprob_, peer.startprob_ = T, E, [0.5, 0.5]
    assert likelihood(linmem.convert_model(peer)) == UP
    channels = {"transition_matrix": T, "emission_probs": [E, E]}
    with pytest.raises(InputError, match="2 channels"):
        linmem.read_model(write(json.dumps(channels)))


def test_pomdp_names_and_starts(write):
    text = "discount: 0.9 values: reward states: L R actions: a observations: o\n{}\n"
    text += "T: a identity T: a : R : R 1 O: a uniform R: a : R : * : * 1"
    with pytest.warns(UserWarning, match="read as a state's"):
        game = linmem.read_environment(write(text.format("start: 0"), "m.pomdp"))
    assert (game.hmm.states, game.hmm.initial.tolist()) == (("L", "R"), [1, 0])
    assert (game.discount, game.rewards[0, :, 0].tolist()) == (0.9, [0, 1])
    with pytest.raises(InputError, match="'reset' is a reserved word"):
        linmem.read_model(write(text.replace("L R", "L reset"), "m.pomdp"))


def test_two_tiny_factors_do_not_make_a_zero():
    assert likelihood(HMM([[1, 1e-200], [0, 1]], [[1, 0], [1, 1e-200]], [1, 0])) == -921.034037
