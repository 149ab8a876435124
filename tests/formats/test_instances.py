import pytest

from smac_racing.aclib.instances import known_answer, read_instances
from smac_racing.errors import InputError
from smac_racing.runs import Instance as I


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nb\na\n", [I("a"), I("b")]),
        ("90080\nx1_-5.1\n", [I("90080"), I("x1_-5.1")]),
        ("a SAT\nb  0.78,  CORRECT \nc\n", [I("a", "SAT"), I("b", "0.78, CORRECT"), I("c")]),
        ("7 b\n3 a\n5 b\n", [I("b", "", (7, 5)), I("a", "", (3,))]),
        ("-1 a SAT\n-1 b x y\n", [I("a", "SAT", (-1,)), I("b", "x y", (-1,))]),
        ("-1 10\n-1 11\n", [I("10", "", (-1,)), I("11", "", (-1,))]),
        ("1 SAT\n2 UNSAT\n", [I("1", "SAT"), I("2", "UNSAT")]),
        ('"1","a"\n"2","b"\n', [I("a", "", (1,)), I("b", "", (2,))]),
        ('"1","a","x,y"\n', [I("a", "x,y", (1,))]),
        ('"a";"SAT"\n"b"\n', [I("a", "SAT"), I("b")]),
        ("1,a\n2,b\n", [I("a", "", (1,)), I("b", "", (2,))]),
        ("a,SAT\nk,3\n", [I("a", "SAT"), I("k,3")]),
        ("# easy ones\na#1\n", [I("a#1")]),
    ],
)
def test_row_forms(write, saved, text, expected):
    assert list(read_instances(write("list.txt", saved(text)))) == expected


def test_names_with_spaces(write):
    write("my set/é 1.cnf"), write("2020 final/b.cnf"), write("my")
    path = write("list.txt", 'my set/é 1.cnf SAT\n2020 final/b.cnf\n"no file" 12\n')
    expected = (I("my set/é 1.cnf", "SAT"), I("2020 final/b.cnf"), I("no file", "12"))
    assert read_instances(path) == expected


def test_two_numbers_go_by_the_key(write):
    path, warnings = write("list.txt", "11 100\n12 101\n"), []
    assert read_instances(path, warnings=warnings)[0] == I("11", "100")
    assert "instance_seed_file" in warnings[0]
    assert read_instances(path, seeded=True)[0] == I("100", "", (11,))


def test_a_folder_is_sorted_and_filtered(write):
    for name in ("b.cnf", "a/z.cnf", "notes.txt", ".hidden.cnf", ".git/x.cnf"):
        write(f"set/{name}")
    assert read_instances("set", suffix="cnf") == (I("set/a/z.cnf"), I("set/b.cnf"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "no instance"),
        ("1 a\n2 b\nc\n", ":3: the other rows are `seed name`"),
        ("a SAT\na UNSAT\n", ":2: .* other specifics on line 1"),
        ("lost dir/a\nlost dir/b\n", "double quotes"),
        ("a\n" * 1_000_001, "limit of 1000000 rows"),
    ],
    ids=lambda text: text[:12],
)
def test_faults(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_instances(write("list.txt", text))


@pytest.mark.parametrize(
    ("specifics", "answer"),
    [
        ("SATISFIABLE", "SAT"),
        ("unsat", "UNSAT"),
        ("size=3, optimum=-12.5", -12.5),
        ("12.5", None),
        ("UNKNOWN", None),
        ("local_optimum=3", None),
    ],
)
def test_known_answers(specifics, answer):
    assert known_answer(I("a", specifics)) == answer
