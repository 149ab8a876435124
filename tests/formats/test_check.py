import json

import pytest

from smac_racing.cli.check import main


@pytest.fixture
def check(capsys):
    def run(*words):
        code = main(["--json", *map(str, words)])
        return code, [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def test_it_shows_the_call_the_output_and_what_was_read(scenario, capsys):
    assert main([str(scenario())]) == 0
    shown = capsys.readouterr().out
    assert "wrapper.py data/a.cnf SAT 5 2147483647 1 -decay 0.95 -heuristic greedy" in shown
    assert "| Result for SMAC: SAT, 0.02, 7, 3.5, 1" in shown
    assert "status solved, runtime 0.02, runlength 7.0, quality 3.5, answer SAT" in shown
    assert "No problems found" in shown


def test_settings_are_read_although_files_are_missing(write, check):
    write("s.txt", "algo = gone\nparamfile = p\noverall_obj = mean\ncutoff = 9\ndeterministic = 1")
    code, (found, absent) = check("--no-run", "s.txt", "absent.txt")
    settings = [found[key] for key in ("file", "objective", "cutoff", "penalty", "deterministic")]
    assert (code, settings) == (2, ["s.txt", "runtime", 9, 1, True])
    assert ["paramfile" in found["problems"][0], "program gone" in found["problems"][1]] == [
        True
    ] * 2
    assert "No such file" in absent["problems"][0]


def test_pcs_files(scenario, check):
    scenario()
    code, (good, bad) = check("--pcs", "params.pcs", "train.txt")
    assert (good["parameters"], good["conditional_parameters"], good["forbidden"]) == (4, 1, 1)
    assert (code, good["problems"], len(bad["problems"])) == (2, [], 2)


@pytest.mark.parametrize(
    ("line", "lines", "kind", "words"),
    [
        ("done", "", "problems", "no result line"),
        ("Result for SMAC: CRASHED, 0, 0, 0, 1", "", "problems", "crashed"),
        ("Result for SMAC: SAT, -1, 0, 0, 1", "", "problems", "no usable runtime"),
        (
            "Result for SMAC: SAT, 0, 0, nan, 1",
            "run_obj = quality",
            "problems",
            "no usable quality",
        ),
        ("Result for SMAC: UNSAT, 0, 0, 0, 1", "", "problems", "the list says SAT"),
        ("Result for SMAC: TIMEOUT, 5, 0, 0, 1", "", "warnings", "timed out"),
        ("Result for SMAC: SAT, 4, 0, 0, 1", "", "warnings", "but we measured"),
    ],
)
def test_what_the_run_reveals(scenario, write, check, line, lines, kind, words):
    path = scenario(lines)
    write("wrapper.py", f"print({line!r})")
    code, (found,) = check(path)
    (finding,) = found[kind]
    assert words in finding
    assert code == (2 if kind == "problems" else 0)


def test_a_configurators_options_are_checked(scenario, check):
    code, (found,) = check("--no-run", scenario("option = smac.nonsense=1"))
    assert (code, "smac.nonsense" in found["problems"][0]) == (2, True)


def test_nothing_runs_with_no_run_or_with_a_problem(scenario, write, check):
    path = scenario()
    write("wrapper.py", "open('ran', 'w')")
    assert check("--no-run", path)[0] == 0
    assert check(path, "--cutoff", "-1")[0] == 2
    assert not (path.parent / "ran").exists()
