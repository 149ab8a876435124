"""Valid JSON of the wrong shape in a job's folder gets a message, and no traceback."""

import json
import shutil

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, space

from smac_racing import InputError, tune
from smac_racing.cli.main import main
from smac_racing.job.plan import Plan
from smac_racing.store.folder import Store

FILES = [
    *("job.json", "split.json", "solver.json", "starts.json", "plan.json", "status.json"),
    *("result.json", "trajectories/*", "trajectories/all-climb-*", "legs.json"),
]


def job(folder):
    sets = {"intermediate": INTERMEDIATE[:4], "test": HARD[:6], "configurator": "roar"}
    terms = {"budget_runs": 20, "runs": 1, "refine": True, "output_dir": folder}
    return tune(Toy(), space(), EASY[:4], cutoff=5, **sets, **terms)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    job(folder := tmp_path_factory.mktemp("finished"))
    return folder


def damaged(content):
    yield from ([[]], "text", 7, {"other": 1})
    if isinstance(content, dict):
        for key, value in content.items():
            yield content | {key: [[7]] if isinstance(value, dict) else {"other": 1}}


@pytest.mark.parametrize("name", FILES)
def test_each_field_of_each_file(tmp_path, finished, name, capsys, monkeypatch):
    monkeypatch.setattr("smac_racing.report.page.write_report", lambda *_: None)
    original = next(finished.glob(name))
    refusals = 0
    for number, content in enumerate(damaged(json.loads(original.read_text()))):
        shutil.copytree(finished, folder := tmp_path / str(number))
        (folder / original.relative_to(finished)).write_text(json.dumps(content))
        if main(["status", str(folder)]):
            refusals += original.name in capsys.readouterr().err
            continue
        try:
            Plan.read(Store(folder))
            job(folder)
        except InputError as error:
            refusals += original.name in str(error)
    assert refusals >= 3


@pytest.mark.parametrize("line", ["[]", "7", "{}", '{"config": 7, "instance": []}'])
def test_a_journals_line(tmp_path, finished, line):
    shutil.copytree(finished, folder := tmp_path / "copy")
    with next(folder.glob("journals/test/*")).open("a") as journal:
        journal.write(line + "\n")
    with pytest.raises(InputError, match="a line is no run"):
        job(folder)
