import sys

import pytest

from smac_racing import registry
from smac_racing.aclib.scenario import read_scenario
from smac_racing.cli import init
from smac_racing.errors import InputError


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_seed_alone_decides_the_instances(tmp_path):
    for folder, seed in (("a", "3"), ("b", "3"), ("c", "4")):
        assert init.main(["highs-auctions", str(tmp_path / folder), "--seed", seed]) == 0
    first, again, other = (contents(tmp_path / name / "instances") for name in "abc")
    assert first == again
    assert len({*first.values(), *other.values()}) == 2 * len(first)


# LKH would take minutes to find the lengths that the lists of lkh-tours name.
@pytest.mark.parametrize("name", sorted(registry.installed("scenarios").keys() - {"lkh-tours"}))
def test_the_full_size_is_larger_and_keeps_its_sets_apart(name, tmp_path):
    for size in ("quick", "full"):
        init.main([name, str(tmp_path / size), "--size", size])
    quick, full = (read_scenario(tmp_path / size / "scenario.txt") for size in ("quick", "full"))
    assert full.settings.budget.cpu_seconds > quick.settings.budget.cpu_seconds
    names = [i.name for i in full.problem.training + full.problem.intermediate + full.problem.test]
    assert len({(tmp_path / "full" / name).read_bytes() for name in names}) == len(names)


@pytest.mark.parametrize("target", [".", "notes.txt", "notes.txt/below"])
def test_nothing_is_overwritten(target, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"never overwrites|cannot be written"):
        init.main(["highs-auctions", str(tmp_path / target)])
    assert contents(tmp_path) == before


def test_an_unknown_name_gets_a_suggestion_and_no_folder(tmp_path):
    with pytest.raises(InputError, match="highs-auctions"):
        init.main(["highs-auction", str(tmp_path / "new")])
    assert not (tmp_path / "new").exists()


def test_an_interrupted_init_can_be_repeated(tmp_path, monkeypatch):
    def interrupted(folder, *, size, seed):
        (folder / "instances").mkdir()
        (folder / "scenario.txt").touch()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(registry, "scenario", lambda name: interrupted)
        init.main(["own-solver", str(tmp_path)])
    assert init.main(["own-solver", str(tmp_path)]) == 0


@pytest.mark.parametrize("python", ["/my env/bin/python", "/it's #1/$é=\\/python"])
def test_any_path_of_the_interpreter_survives(python, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", python)
    init.main(["highs-auctions", str(tmp_path)])
    assert read_scenario(tmp_path / "scenario.txt").solver.algo == (python, "wrapper.py")
