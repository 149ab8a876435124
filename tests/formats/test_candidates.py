import json
import shutil

import pytest

from smac_racing.aclib.candidates import read_candidates
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.trajectory import read_trajectory, write_trajectories
from smac_racing.errors import InputError
from smac_racing.runs import Incumbent
from smac_racing.space import Parameter, Space

FIRST = {"heuristic": "greedy", "restarts": 100, "decay": 0.95}
LAST = {"heuristic": "tabu", "restarts": 2000, "decay": 0.75, "tenure": 3}

OLD = "decay='0.95', heuristic='greedy', restarts='100', tenure='9'"
NEW = "decay='0.75', heuristic='tabu', restarts='2.0E3', tenure='3'"
HEADER = '"CPU Time Used","Estimated Training Performance","Wallclock Time","Incumbent ID"\n'
TRAJECTORIES = {
    "traj-run-1.txt": f"{HEADER}0.0, 1.7976931348623157E308, 0.0, 1, 0.0,  {OLD}\n"
    f"8.0, 2.5, 9.0, 2, 0.1,  {NEW}\n",
    "detailed-traj-run-1.csv": f'{HEADER}"0.0"," 1.79E308","0.0","1","0.0", " {OLD}"\n'
    f'"8.0"," 2.5","9.0","2","0.1", " {NEW}","2.4"\n',
    "traj_old.csv": f"{HEADER}0, 2147483648.0, 0, 1, 0, heuristic=''greedy''\n8, 2.5, 9, 2, 0, "
    + NEW.replace("'tabu'", "''tabu''"),
    "focused-traj_0.txt": f"Run 1\n0, 100000000, 0, 1, 0, {OLD}\n8, 2.5, 12, 3, 5, {NEW}\n",
    "bare-traj_0.txt": "Run 1\n0, 1e8, 0, 1, 0, 0.95, greedy, 100, 9\n"
    "8, 2.5, 9, 3, 5, 0.75, tabu, 2000, 3\n",
    "traj.json": json.dumps({"incumbent": FIRST, "cost": 2**31})
    + "\n"
    + json.dumps({"cpu_time": 8, "cost": 2.5, "incumbent": LAST}),
    "traj_aclib2.json": json.dumps({"incumbent": OLD.split(", ")})
    + "\n"
    + json.dumps({"cpu_time": 8, "cost": 2.5, "incumbent": NEW.split(", ")}),
}
LISTS = {
    "flags.txt": "# two\n-heuristic greedy\n"
    "-heuristic 'tabu' --restarts=2000 -decay .75 -tenure 3 # best\n",
    "pairs.txt": f"{OLD}\nheuristic=tabu restarts=2000 decay=0.75 tenure=3\n",
    "commas.csv": "heuristic,restarts,decay,tenure\ngreedy,100,0.95,NA\ntabu,2000,0.75,3\n",
    "semicolons.csv": "Best ones;;\n;Heuristic;RESTARTS;decay;tenure\n"
    "1;greedy;;;\n2;tabu;2000;0,75;3\n",
    "list.json": json.dumps([{"tenure": None}, LAST], indent=1),
    "named.json": json.dumps({"a": {}, "b": LAST}),
    "lines.jsonl": f"{json.dumps(FIRST)}\n{json.dumps(LAST)}\n",
    "result.json": json.dumps({"format": 1, "candidates": {"a": FIRST, "b": LAST}, "winner": "b"}),
}


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_trajectories(write, space, saved, name):
    path = write(name, saved(TRAJECTORIES[name]))
    steps = read_trajectory(path, space)
    assert [step.config for step in steps] == [FIRST, LAST]
    assert (steps[-1].cost, steps[-1].cpu_seconds) == (2.5, 8)
    assert list(read_candidates([path.parent], space).values()) == [LAST]


@pytest.mark.parametrize("name", LISTS)
def test_lists(write, space, saved, name):
    path = write(name, saved(LISTS[name]))
    for given in (path, path.parent):
        assert list(read_candidates([given], space).values()) == [FIRST, LAST]


def write_smac3_run(write, folder):
    items = [{"config_ids": [n], "costs": [2.5], "trial": 4, "walltime": 9.0} for n in (1, 7)]
    write(f"{folder}/intensifier.json", json.dumps({"incumbent_ids": [7], "trajectory": items}))
    write(f"{folder}/runhistory.json", json.dumps({"configs": {"1": FIRST, "7": LAST, "8": {}}}))


def test_a_smac3_2_folder(write, space):
    write_smac3_run(write, "out/0")
    assert read_trajectory("out/0", space)[-1] == Incumbent(LAST, 2.5, 0, 9.0, 4)
    write("out/0/runhistory.json", '{"configs": {}}')
    with pytest.raises(InputError, match="not as SMAC3 writes them"):
        read_trajectory("out/0", space)


def test_a_mixed_folder_gives_each_run_once_under_a_lasting_name(write, space, scenario):
    scenario(folder="all")
    for name in ("traj-run-1.txt", "detailed-traj-run-1.csv"):
        write(f"all/smac2/{name}", TRAJECTORIES[name])
    write("all/smac2/state-run1/paramstrings-it2.txt", f"{OLD}\n{NEW}\n")
    for run in ("run_10", "run_2"):
        for name in ("traj.json", "traj_old.csv", "traj_aclib2.json"):
            write(f"all/{run}/{name}", TRAJECTORIES[name])
    write_smac3_run(write, "all/x/0"), write_smac3_run(write, "all/y/0")
    write("all/job/result.json", LISTS["result.json"]), write("all/job/job.json", "{}")
    write("all/job/run_1/traj.json", TRAJECTORIES["traj.json"])
    write("all/mine.txt", LISTS["flags.txt"]), write("all/named.json", '{"a": {"decay": 0.5}}')
    write("all/features.csv", "id,x\na,1\n"), write("all/notes.txt", "- try more restarts\n")
    write("all/stats.json", '{"runs": 5}'), write("all/other.txt", b"\0\1")
    found = read_candidates(["all", "all/mine.txt"], space)
    assert list(found) == [
        *("mine:1", "mine:2", "named:a", "job:a", "b"),
        *("run_2", "run_10", "traj-run-1", "x/seed-0", "y/seed-0"),
    ]
    shutil.move("all", "moved")
    assert list(read_candidates(["moved"], space).items()) == list(found.items())


def test_no_candidate_is_named_default(write, space):
    assert list(read_candidates([write("c.json", '{"default": {}}')], space)) == ["c:default"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.txt", "-decay 0.6\n-decay 2\n", ":2: .*range .* decay"),
        ("c.txt", "-decay 0.6 -colour red\n", "no parameter colour"),
        ("c.txt", "-decay 0.6 -restarts\n", "restarts has no value"),
        ("c.txt", "-decay 0.6 -decay 0.7\n", "decay is given twice"),
        ("c.txt", "decay = 0.6\nrestarts = 5\n", "one configuration or several"),
        ("c.csv", "name,decay,cost\na,0.6,1\n", ":2: .*no parameter cost"),
        ("c.csv", "decay,restarts\n0.6\n", ":2: the row has 1 cells"),
        ("c.csv", "decay;restarts\n0,6;2.000\n", "group thousands"),
        ("c.json", '{"a": {"heuristic": "best"}}', "candidate a: .*heuristic"),
        ("c.json", '{"decay": 0.6,\n}', "not JSON"),
        ("traj-run-1.txt", HEADER, "no incumbent"),
        ("traj-run-1.txt", TRAJECTORIES["traj-run-1.txt"][:-3], ":3: expected name='value'"),
    ],
)
def test_faults_are_reported_also_in_a_folder(write, space, name, text, cause):
    path = write(name, text)
    for given in (path, path.parent):
        with pytest.raises(InputError, match=cause):
            read_candidates([given], space)


def test_nothing_to_read(write, space):
    write("empty/readme.txt", "hello"), write("deep.json", "[" * 100_000)
    with pytest.raises(InputError) as caught:
        read_candidates(["empty", "gone.csv", "empty/readme.txt", "deep.json"], space)
    causes = ["holds no candidate", "No such file", "no candidate could be", "nested too deeply"]
    assert all(c in problem for c, problem in zip(causes, caught.value.problems, strict=True))


def test_every_written_trajectory_reads_back(write):
    space = parse_pcs("a {x y, '1', -z=2} [x y]\nr [1e-30, 1] [1e-20] l\nr | a == x y")
    configs = [space.default, {"a": "'1'"}, {"a": "-z=2"}, {"a": "x y", "r": 1.234567891e-29}]
    steps = [
        Incumbent(config, 1 / (n + 1), 2.0 * n, 3.0 * n, n) for n, config in enumerate(configs)
    ]
    paths = write_trajectories("out", "group", 3, space, steps)
    assert len(paths) == 5
    for path in paths:
        assert [step[:4] for step in read_trajectory(path, space)] == [step[:4] for step in steps]


@pytest.mark.parametrize("word", ["None", "nan", "NA"])
def test_a_cell_that_spells_a_choice_is_not_missing(tmp_path, word):
    choice = None if word == "None" else word
    space = Space([Parameter("depth", "categorical", ("auto", choice), default="auto")])
    (tmp_path / "list.csv").write_text(f"name,depth\na,{word}\nb,\n")
    found = read_candidates([tmp_path / "list.csv"], space)
    assert found == {"a": {"depth": choice}, "b": {"depth": "auto"}}


@pytest.mark.parametrize("empty", ["", "\n", HEADER, "Run 1\n"])
def test_a_run_with_no_incumbent_is_passed_over(tmp_path, caplog, empty):
    space = parse_pcs(
        "heuristic {greedy, tabu} [greedy]\nrestarts [1, 9999] [100] i\n"
        "decay [0, 1] [0.95]\ntenure [1, 50] [7] i",
        "space.pcs",
    )
    (tmp_path / "focused-traj_1.csv").write_text(empty)
    with pytest.raises(InputError, match=r"the trajectory (is empty|has no incumbent)"):
        read_candidates([tmp_path], space)
    (tmp_path / "focused-traj_0.txt").write_text(TRAJECTORIES["focused-traj_0.txt"])
    assert list(read_candidates([tmp_path], space).values()) == [LAST]
    assert "focused-traj_1.csv: passed over" in caplog.text
