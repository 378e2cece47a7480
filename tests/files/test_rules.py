"""Nothing is lost or reordered unasked: a read is right, or stops and names the way out."""

import io
import json
import textwrap
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse

import linmem
from linmem import HMM, MISSING, InputError

T, E = [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.2], [0.3, 0.7]]
MODEL = {"transition": T, "emission": E, "initial": [0.5, 0.5]}
M = HMM(**MODEL, symbols=["dry", "wet"])


def uniform(names):
    return HMM([[1]], [[1 / len(names)] * len(names)], symbols=list(names))


BITS, DNA, PROTEIN = uniform("01"), uniform("ACGT"), uniform("ACDEFGHIKLMNPQRSTVWY")
pytestmark = pytest.mark.filterwarnings("ignore:Missing observations")


@pytest.fixture
def read(write):
    """The sequences as strings of digits, with `?` for a missing symbol. `/` ends a line."""

    def run(data, hmm=M, **options):
        source = write(data.replace(" / ", "\n")) if isinstance(data, str) else data
        found = linmem.read_sequences(source, hmm, **options)
        return ["".join("?" if y == MISSING else str(y) for y in x.observations) for x in found]

    return run


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,Nov 2023,Dec 2023,Jan 2024,Nov 2024 / u,dry,wet,wet,dry", "0110"),
        ("id,baseline,week1,week2 / u,wet,dry,dry", "100"),
        ("id,h0,h0.5,h1 / u,dry,wet,wet", "011"),
        ("id,t1,t10,t2 / u,dry,wet,dry", "001"),
        ("id,baseline,t1,t10,t2 / u,wet,dry,wet,dry", "1001"),
        ("id,Nov,Dec,Jan / u,dry,wet,wet", "011"),
        ("id,t-2,t-1,t-0 / u,dry,wet,wet", "011"),
        ("id,age,t1,extra,t2 / u,30,dry,,wet", "0?1"),
    ],
)
def test_every_step_of_a_wide_table_is_read(read, text, expected, wide):
    assert read(text, wide=wide) == [expected]
    assert read(text.replace("dry", "0").replace("wet", "1"), BITS, wide=wide) == [expected]


def test_six_years_of_months(read):
    months = pd.date_range("1993-07", periods=72, freq="MS").strftime("%b.%y")
    assert read(f"id,male,{','.join(months)} / 1,no," + "dry,wet," * 35 + "wet,wet") == [
        "01" * 35 + "11"
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("customerId,symbol / 7,dry / 7,wet / 8,wet / 8,dry", ["01", "10"]),
        ("date,symbol / 2024-01-03,wet / 2024-01-02,dry / 2023-12-31,dry", ["001"]),
        ("Date,symbol / 01/02/2024,wet / 31/01/2024,dry / 30/01/2024,dry", ["001"]),
        ("date,symbol / 2/1/24,wet / 1/31/24,dry / 1/30/24,dry", ["001"]),
        ("month,symbol / Jan 2024,wet / Dec 2023,dry / Nov 2023,dry", ["001"]),
        ("date,time,symbol / 2024-01-02,9:00,wet / 2024-01-01,23:00,dry", ["01"]),
        ("time,symbol / 2024-10-27T02:30+02:00,dry / 2024-10-27T02:00+01:00,wet", ["01"]),
        ("quarter,symbol / 1955Q1,wet / 1954Q4,dry", ["01"]),
        ("date,symbol / 1/25/2024 9:00 PM,wet / 1/25/2024 11:00 AM,dry", ["01"]),
        ("symbol / dry, / wet,", ["01"]),
        ("year,month,symbol / 2024,1,wet / 2023,12,dry / 2023,11,dry", ["001"]),
        ("user,t,symbol / u,2,wet / v,2,dry / u,1,dry / v,1,wet", ["01", "10"]),
        ("time,symbol / 3,wet / 1,dry / 4,wet / 2,dry", ["0011"]),
        ("animal,day,hour,symbol / a,1,5,dry / b,1,5,wet / a,2,4,wet / b,2,4,dry", ["01", "10"]),
        ('symbol,note / dry,5" of snow / wet,"a / b" / wet,6" more', ["011"]),
        ('symbol / dry / "" / wet', ["0?1"]),
        ("symbol,note / dry,a /  / wet,b", ["01"]),
        ("dry / #N/A / # a remark / wet", ["0?1"]),
    ],
)
def test_a_long_table_is_read_in_the_order_of_its_times(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("users", [9_000, 10_000])
def test_many_users_sorted_by_time(read, users):
    rows = (
        f"{user},{t},{'wet' if t == user % 3 else 'dry'}" for t in range(3) for user in range(users)
    )
    assert (
        read("user_id,time,symbol\n" + "\n".join(rows)) == (["100", "010", "001"] * users)[:users]
    )


def test_two_long_records_one_after_the_other(read):
    rows = (f"{name},{t},{y}" for name, y in (("a", "dry"), ("b", "wet")) for t in range(10_000))
    assert read("animal,time,symbol\n" + "\n".join(rows)) == ["0" * 10_000, "1" * 10_000]


WEEKS = "id,wk51,wk52,wk1,wk2 / u,dry,dry,wet,wet"
SERIES = "time,seq1,seq2 / " + " / ".join(f"{t},dry,wet" for t in range(6))
NULLS = pl.DataFrame({"symbol": ["dry", None, None, "wet"]}).write_csv()
WRAPPED, PROSE = "ACGT" * 15 + "\n" + "ACGT" * 15 + "\nAC", textwrap.fill("dry wet wet " * 20, 50)
MIDNIGHT = "time,symbol / 22,dry / 23,dry / 0,wet"
COVARIATE = "id,sex,t1,t2 / u,1,0,1"


@pytest.mark.parametrize(
    ("text", "hmm", "message", "options", "expected"),
    [
        (WEEKS, M, "--order file", {"order": "file"}, ["0011"]),
        (WEEKS, M, "--order time", {"order": "time"}, ["1100"]),
        ("id,2024-02,2024-01 / u,wet,dry", M, "--order time", {"order": "time"}, ["01"]),
        (MIDNIGHT, M, "line 4: .*--order file", {"order": "file"}, ["001"]),
        (MIDNIGHT, M, "line 4: .*--order time", {"order": "time"}, ["100"]),
        ("due,symbol / 2024-02-01,wet / 2024-01-01,dry", M, "--order", {"order": "time"}, ["01"]),
        (
            "date,symbol / 03/01/2024,dry / 01/02/2024,wet / 02/01/2024,dry",
            M,
            "like 2024-01-31, or give --order file",
            {"order": "file"},
            ["010"],
        ),
        (SERIES, M, "--symbol-column", {"symbol_column": "seq2"}, ["111111"]),
        ("date,y / 2024-W02,dry / 2024-W01,wet", M, "--order file", {"order": "file"}, ["01"]),
        ("date,y / Dec-30,dry / Jan-02,wet", M, "--order file", {"order": "file"}, ["01"]),
        (SERIES, M, "--wide", {"wide": True}, ["01"] * 6),
        (COVARIATE, BITS, "--symbol-column FIRST:LAST", {"symbol_column": "t1:t2"}, ["01"]),
        ("id,y1,y2,z1,z2 / u,dry,wet,wet,wet", M, "FIRST:LAST", {"symbol_column": "2:3"}, ["01"]),
        ("size,y / 1,0 / 7,1 / 9,1", BITS, "--symbol-column", {"symbol_column": "y"}, ["011"]),
        (
            "animal,symbol / a,dry / a,wet / b,wet / b,dry",
            M,
            "'animal' may name the sequences.*--sequence-column",
            {"sequence_column": "animal"},
            ["01", "10"],
        ),
        (
            "animal,t,symbol / a,1,dry / b,1,wet / a,2,wet / a,2,wet",
            M,
            "'animal' may name the sequences.*--join",
            {"join": True},
            ["0111"],
        ),
        ("t,symbol / 1,dry / 2,wet / 1,wet", M, "line 4: .*'t' goes back", {"join": True}, ["011"]),
        ("peptide / ACD / EA", PROTEIN, "line 1: .*--header", {"header": True}, ["012", "30"]),
        ("sequence / ACG / TA", DNA, "line 1: .*--header", {"header": True}, ["012", "30"]),
        (NULLS, M, "line 3: .*--blank-lines missing", {"blank_lines": "missing"}, ["0??1"]),
        (NULLS, M, "--blank-lines skip", {"blank_lines": "skip"}, ["01"]),
        ("symbol,note / dry,a / , / wet,", M, "--blank", {"blank_lines": "missing"}, ["0?1"]),
        (WRAPPED, DNA, "--join", {"join": True}, ["0123" * 30 + "01"]),
        (WRAPPED, DNA, "--wide", {"wide": True}, ["0123" * 15, "0123" * 15, "01"]),
        (WRAPPED[:-3], DNA, "--join.*--wide", {"join": True}, ["0123" * 30]),
        (PROSE, M, "--join.*--wide", {"join": True}, ["011" * 20]),
        ("0 / 1 / 10 / 1", BITS, "line 3: most lines", {"join": True}, ["01101"]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_option_that_settles_it(read, text, hmm, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(text, hmm)
    assert read(text, hmm, **options) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,symbol / 1,0 / 2,0 / time,symbol / 3,1", "line 4: this line repeats the header"),
        ("id,0,1 / u,0,1 / id,0,1 / v,1,1", "line 3: this line repeats the header"),
        ("1,0 / 2,0 / time,symbol / 3,1", "line 1: .*the header is below it, on line 3"),
        ("obs,state / 7,0 / 1,1 / 9,1", "in 'obs' on line 2, '7' is not a symbol"),
        ("obs,state / 7,0 / 8,1", "in 'obs' on line 2, '7' is not a symbol"),
        ("sequence,symbol / a,0 / a,1 / Total,", "line 4: 'Total' has one row and no observation"),
        ("0 / #DIV/0! / 1", "line 2: .*'#DIV/0!'"),
        ("y,z / " + "0,x / " * 300 + "1,1", "'y', 'z' could each hold"),
    ],
    ids=lambda value: value[:24],
)
def test_a_cell_that_cannot_be_accounted_for_stops_the_read(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, BITS)


def test_the_likelihoods_of_two_customers_and_of_two_nulls(write):
    def score(text, **options):
        found = linmem.filter_sequences(M, linmem.read_sequences(write(text), M, **options))
        return pytest.approx([each.log_likelihood for each in found], abs=1e-6)

    assert score("customerId,symbol\n7,dry\n7,wet\n8,wet\n8,dry") == [-1.660731, -1.537117]
    assert score(NULLS, blank_lines="missing") == [-1.629896]


def test_frames_and_dictionaries_obey_the_same_rules(read):
    assert read(pl.LazyFrame({"symbol": ["dry", None, "wet", None]})) == ["0?1?"]
    assert read(pl.DataFrame({"symbol": ["dry", "wet"], "tags": [[1], [2, 3]]})) == ["01"]
    days = pd.to_datetime(["2024-01-02", "2024-01-01"])
    assert read(pd.Series(["wet", "dry"], days)) == ["01"]
    assert read({"symbol": [0, 1, 1, 0], "user_id": [7, 7, 8, 8]}) == ["01", "10"]


def test_a_space_may_be_a_name(read, write):
    hmm = linmem.read_model(
        write(json.dumps(MODEL | {"states": [" ", "b"], "symbols": [" ", "a"]}))
    )
    assert hmm.states == (" ", "b")
    assert read("a aa ", hmm) == ["10110"]
    assert read("t,symbol / 1,a / 2,  / 3,", hmm) == ["10?"]


def test_each_file_draws_its_own_notes(write):
    rounded = json.dumps(MODEL | {"initial": [0.333, 0.666]})
    with warnings.catch_warnings(record=True, action="default") as notes:
        for _ in range(2):
            linmem.read_sequences(write("dry NA"), M)
            linmem.read_model(write(rounded))
    assert [str(note.message)[:7] for note in notes] == ["Missing", "initial"] * 2


@pytest.fixture
def folder(tmp_path, write):
    def run(**files):
        plain = {"transition": ".9,.1\n.2,.8", "emission": ".8,.2\n.3,.7", "initial": ".4,.6"}
        for name, content in (plain | files).items():
            write(content, f"{name}.csv")
        return linmem.read_model(tmp_path)

    return run


def matrices(hmm):
    return [np.round(x, 12).tolist() for x in (hmm.transition, hmm.emission, hmm.initial)]


@pytest.mark.parametrize(
    ("files", "states"),
    [
        ({"transition": ",100,50\n100,.9,.1\n50,.2,.8"}, ("100", "50")),
        ({"transition": "100,50\n.9,.1\n.2,.8"}, ("100", "50")),
        ({"transition": "90%,10%\n20%,80%"}, None),
        ({"transition": "state,1,2\n1,.9,.1\n2,.2,.8"}, ("1", "2")),
        ({"emission": "state,0,1\n0,.8,.2\n1,.3,.7"}, ("0", "1")),
        ({"initial": "0,4\n0,6"}, None),
        ({"initial": "state,p\n1,.4\n2,.6"}, ("1", "2")),
    ],
    ids=str,
)
def test_a_folder_keeps_its_order_and_reads_what_spreadsheets_write(folder, files, states):
    hmm = folder(**files)
    assert (hmm.states, matrices(hmm)) == (states, [T, E, [0.4, 0.6]])


def test_states_named_by_numbers_keep_their_rows(write):
    text = f"transition: {{2: [0.9, 0.1], 1: [0.2, 0.8]}}\nemission: {E}\ninitial: [0.5, 0.5]"
    hmm = linmem.read_model(write(text, "m.yaml"))
    assert (hmm.states, matrices(hmm)) == (("2", "1"), [T, E, [0.5, 0.5]])


def test_numbers_that_were_sorted_as_text_are_put_back(write):
    ring = np.roll(np.eye(12), 1, axis=1)
    model = {"transition": {f"s{i}": row for i, row in enumerate(ring.tolist())}}
    text = json.dumps(model | {"emission": [[1]] * 12}, sort_keys=True)
    assert (linmem.read_model(write(text)).transition == ring).all()


ROWS = {"calm": T[0], "storm": T[1]}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            MODEL | {"states": ["storm", "calm"], "transition": ROWS},
            r"in the order 'calm', 'storm' or 'storm', 'calm'.*\{calm: 0.9, storm: 0.1\}",
        ),
        (MODEL | {"transition": ROWS, "emission": {"storm": E[1], "calm": E[0]}}, "in the order"),
        ({"transition": ROWS, "emission": E, "initial_state": "storm"}, "`initial: {storm: 1}`"),
        ({"transition": ROWS, "emission": E, "today": "storm"}, "`initial: {storm: 1}`"),
        ({"transition": T, "emission": E, "start_state": 1}, "`initial: "),
        ({"transition": T, "emission": E, "delta": [0.1, 0.9]}, "`initial: "),
        (MODEL | {"transition_frist": True}, "Did you mean 'transition_first'"),
        (
            {"transition_matrix_A": T, "emission_matrix_B": E},
            "'transition_matrix_A', 'emission_matrix_B'. At the file's top level, give `trans",
        ),
    ],
)
def test_a_model_that_could_be_another_is_refused(write, model, message):
    with pytest.raises(InputError, match=message):
        linmem.read_model(write(json.dumps(model), "m.json"))


def test_a_key_that_cannot_change_the_model_is_noted(write):
    with pytest.warns(UserWarning, match="not used: 'observation_states'"):
        hmm = linmem.read_model(write(json.dumps(MODEL | {"observation_states": ["dry", "wet"]})))
    assert matrices(hmm) == [T, E, [0.5, 0.5]]


def test_a_date_does_not_say_where_the_chain_starts(write):
    model = {"transition": T, "emission": E, "start_date": "2024-01-31"}
    with pytest.warns(UserWarning, match="not used: 'start_date'|no `initial`"):
        assert linmem.read_model(write(json.dumps(model))).initial == pytest.approx([2 / 3, 1 / 3])


def test_matlabs_logical_and_sparse_values(write):
    content = {"TRANS": scipy.sparse.csc_matrix(T), "EMIS": E, "initial": [0.5, 0.5]}
    scipy.io.savemat(file := io.BytesIO(), content | {"transition_first": np.array(True)})
    hmm = linmem.read_model(write(file.getvalue(), "m.mat"))
    assert (hmm.transition_first, matrices(hmm)) == (True, [T, E, [0.5, 0.5]])


@pytest.mark.parametrize(
    ("hmm", "line", "expected"),
    [(DNA, "ACGT" * 9, "0123" * 9), (DNA, "AC" * 50, "01" * 50), (BITS, "0 1 " * 12, "01" * 12)],
)
def test_sequences_of_one_length_are_not_taken_for_wrapped_lines(read, hmm, line, expected):
    assert read("\n".join([line] * 50), hmm) == [expected] * 50
