import json
import os
import shutil
import subprocess

import pytest

from benchmarks.arenas import tuners
from benchmarks.arenas.__main__ import main
from benchmarks.arenas.arena import Arena
from benchmarks.arenas.entrants import ROOT, Entrant


@pytest.fixture
def command(made_up, tmp_path, capsys):
    shutil.copytree(made_up, tmp_path / made_up.name)

    def call(words, code=0):
        common = f"--arenas {made_up.name} --settings one-list --workers 1"
        places = ["--recorded", str(tmp_path), "--scratch", str(tmp_path / "scratch")]
        assert main([*words.split(), *common.split(), *places]) == code
        return capsys.readouterr()

    return call


def stored(folder):
    return [
        json.loads(line) for f in folder.rglob("*.jsonl") for line in f.read_text().splitlines()
    ]


def test_a_run_stores_its_tunings_and_does_only_those_that_lack(command, tmp_path):
    pytest.importorskip("optuna")
    words = "run --tuners ours tpe smac2 --budgets 0.25 1 --seeds"
    output = command(f"{words} 1")
    assert "smac2 cannot run without --smac2" in output.err
    assert "Tunings not yet done: 2 of smac2." in output.out
    assert (tmp_path / "scratch/par10.png").read_bytes().startswith(b"\x89PNG")
    ours, peers = stored(tmp_path / "scratch"), stored(tmp_path / "lkh-tours/results")
    assert [row["budget"] for row in ours] == [row["budget"] for row in peers] == [0.25, 1]
    assert 0.3 < ours[1]["spent"] < 1.05
    assert ours[1]["changes"]["mode"] == "c" and ours[1]["changes"]["x"] < 0.3
    assert command(f"{words} 1").out == output.out
    assert len(stored(tmp_path)) == 4

    with (tmp_path / "lkh-tours/model.npz").open("ab") as model:
        model.write(b"\0")
    assert "no tuning is stored" in command(f"{words} 1 --stored", 2).err


def test_the_quick_form_finds_that_a_starved_variant_is_worse(command):
    output = command(
        "compare ours ours:total_budget=0.5,refine=False,configurator='roar' --seeds 9"
    )
    assert "'roar' is worse" in output.out


def test_a_commit_is_exported_with_its_own_entry_points(tmp_path):
    if subprocess.run(["git", "cat-file", "-e", "9c70df1"], cwd=ROOT).returncode:
        pytest.skip("the release is not in this clone")
    Entrant.named("0.2.0").export(tmp_path)
    points = (tmp_path / "smac_racing-0.2.0.dist-info/entry_points.txt").read_text()
    assert "te-pri = " in points and "smac_racing.solvers" not in points
    assert not (tmp_path / "plugins/smac_racing_solvers").exists()


@pytest.mark.parametrize(
    ("variant", "message"), [("no-such-commit", "Name ours"), ("ours:refine", "no arguments")]
)
def test_a_bad_variant_is_bad_input(command, variant, message):
    assert message in command(f"compare ours {variant}", 2).err


def test_a_tuner_cannot_run_a_test_instance(made_up):
    arena = Arena.load(made_up)
    with pytest.raises(AssertionError, match="test instance"):
        tuners.Meter(arena).run(arena.space.default, arena.test[0], 1, 10)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="irace needs R")
def test_irace_spends_its_budget(made_up):
    arena = Arena.load(made_up)
    tuned = tuners.irace_spending(arena, arena.task("three-sets"), arena.budget / 2, 0)
    assert 0.9 <= tuned.spent_seconds / (arena.budget / 2) <= 1.25
    assert arena.par10(tuned.config) < arena.par10(arena.space.default)


@pytest.mark.skipif("SMAC2" not in os.environ, reason="SMAC2 is not set to its script")
def test_smac2_keeps_its_budget_and_names_its_incumbents(made_up):
    arena = Arena.load(made_up)
    peer, meter = tuners.anytime_peer("smac2", {"smac2": os.environ["SMAC2"]}), tuners.Meter(arena)
    early, late = tuners.anytime(peer, meter, arena.task("one-list"), [0.1, arena.budget / 4], 0)
    assert early.config == arena.space.default != late.config
    assert late.config in meter.visited
    assert late.spent_seconds == pytest.approx(arena.budget / 4, rel=0.1)
