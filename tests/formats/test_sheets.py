import gzip
import math
import re
import tracemalloc

import pytest

from smac_racing.aclib import sheet
from smac_racing.aclib.features import read_features
from smac_racing.aclib.table import read_table
from smac_racing.errors import InputError

CSV = "name,x,y\nà,1.5,20\nb,0.125,3000\n"
FORMS = {
    "commas": CSV,
    "spaces after commas": CSV.replace(",", ", "),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", " "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CSV),
    "titles": "Results, May\nsecond title,,\n,,\n" + CSV,
    "excel hint": "sep=;\n" + CSV.replace(",", ";"),
    "trailing commas": CSV.replace("0\n", "0,\n"),
    "empty corner": CSV.removeprefix("name"),
    "no corner, as in R": CSV.replace("name,x,y", '"x","y"'),
    "tab header over commas": CSV.replace("name,x,y", "\tx\ty"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(write, saved, form):
    path = write("sheet.csv", saved(FORMS[form]))
    numbers = [[1.5, 20], [0.125, 3000]]
    features, (rows, columns, runtimes) = read_features(path), read_table(path)
    assert (features.names, features.instances) == (columns, rows) == (("x", "y"), ("à", "b"))
    assert features.values.tolist() == runtimes.tolist() == numbers


def test_a_packed_table_with_failures_and_numbers_for_names(write):
    path = write("t.csv.gz", gzip.compress(b'Title\nrow,7,8\n"a, b",inf,0\n2,1,Inf\n'))
    rows, instances, runtimes = read_table(path)
    assert (rows, instances) == (("a, b", "2"), ("7", "8"))
    assert runtimes.tolist() == [[math.inf, 0], [1, math.inf]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n,x,y\n", "at least one row"),
        ("n,x,y\na,1,2\nb,1\n", ":3: the row has 2 cells"),
        ("n,x,y\na,1,2\nb,1,2,3\n", ":3: the row has 4 cells"),
        ("n,x,y\na,1,2\nb,1,timeout\n", ":3: 'timeout' is no number"),
        ("n,x,y\na,1,2\nb,,2\n", ":3: the runtime of b on x is missing"),
        ("n,x,y\na,1,2\nb,1,\n", ":3: the runtime of b on y is missing"),
        ("n,x\na,-1\n", ":2: .* negative"),
        ("n,x\na,1\na,2\n", "'a' occurs twice"),
        ("n,x,x\na,1,2\n", ":1: .*'x' occurs twice"),
        ("x,y\n1.5,2\ninf,3\n", "must name the rows"),
        ('n,x\na,"1,200"\n', ":2: .*decimal mark or group thousands"),
        ("n;x;y\na;1.200;2,5\n", ":2: .*decimal mark or group thousands"),
        ("n\na\n", "no column of runtimes"),
    ],
)
def test_faults_of_tables(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write("t.csv", text))


def test_the_size_limit_holds_after_unpacking(write, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_table(write("t.csv.gz", gzip.compress(b"0" * 2**21)))
    with pytest.raises(InputError, match="cannot be read"):
        read_table(write("t.csv.gz", gzip.compress(CSV.encode())[:-9]))


def test_a_file_that_unpacks_to_too_much_is_refused_in_little_memory(write, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_MEGABYTES", 20)
    path = write("t.csv.gz", gzip.compress(b"0" * 2**20) * 30)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 20 MB"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_missing_features_take_the_mean(write):
    warnings = []
    features = read_features(write("f.csv", "id,x,y\na,1,-512\nb,NA,2\nc,3,\n"), warnings)
    assert features.values.tolist() == [[1, -512], [2, 2], [3, -255]]
    assert ":3: 2 missing" in warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,1.5,2\nb,3,4\n", ":1: .*header is missing"), ("id,x\na,1\na,2\n", ":3: .*on line 2")],
)
def test_faults_of_features(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_features(write("f.csv", text))
