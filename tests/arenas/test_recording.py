from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.arenas import results, sources
from benchmarks.arenas.arena import Arena
from benchmarks.arenas.families import FAMILIES
from benchmarks.arenas.live import live_solver
from benchmarks.arenas.recording import RECORDED, Recording, changes, digest
from smac_racing import InputError, Status

pytest.importorskip("xgboost")
pytest.importorskip("clingo")

from benchmarks.arenas import checking, fitting, recorder

FAMILY = replace(FAMILIES["clingo-domination"], sizes=(20, 22, 24, 26, 28))


@pytest.fixture(autouse=True)
def short_plan(monkeypatch):
    later = sources.Source("uniform", partial(sources.uniform, runs=30))
    monkeypatch.setattr(recorder, "planned", lambda n: later if n else sources.OPENING[0])


def choices(folder):
    return [
        [(r.config, r.instance, r.seed) for r in each.runs] for each in Recording(folder).shards
    ]


def test_a_recording_resumes_and_leaves_its_shards_alone(tmp_path):
    recorder.record(FAMILY, tmp_path, 40)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    recorder.record(FAMILY, tmp_path, 41)
    assert {file: file.read_bytes() for file in before} == before
    shards = choices(tmp_path)
    assert [*map(len, shards)] == [10, 30, 30] and shards[1] != shards[2]
    runs = Recording(tmp_path).shards[0].runs
    assert {run.status for run in runs} == {Status.SOLVED} and runs[0].answer == runs[5].answer > 0


def test_a_recording_refuses_another_generator_or_version(tmp_path):
    recorder.record(FAMILY, tmp_path, 1)
    with pytest.raises(InputError, match=r"generator .* has changed"):
        recorder.record(replace(FAMILY, sizes=(21,) * 5), tmp_path, 40)
    manifest = tmp_path / "instances.json"
    manifest.write_text(manifest.read_text().replace('version": "', 'version": "0.'))
    with pytest.raises(InputError, match="was recorded with 0"):
        recorder.record(FAMILY, tmp_path, 40)


def test_a_live_run_is_capped_and_must_agree_with_earlier_answers(tmp_path, monkeypatch):
    family = replace(FAMILY, sizes=(20, 70))
    recording = recorder.open_recording(family, tmp_path)
    monkeypatch.setattr(recording, "answers", lambda: {0: 1.0})
    with live_solver(family, recording) as solver:
        assert solver.run(recording.space.default, "0", 1, 5).status is Status.WRONG
        capped = solver.run(recording.space.default, "1", 1, 0.02)
    assert (capped.status, capped.runtime) == (Status.TIMEOUT, 0.02)


def test_a_check_runs_fresh_winners_side_by_side(tmp_path):
    recorder.record(FAMILY, tmp_path, 100)
    recording = Recording(tmp_path)
    fitting.fit(recording, folds=2).model.save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="0 stored winners"):
        checking.run_check(FAMILY, tmp_path, 1)
    space, model = recording.space, Arena.load(tmp_path).fingerprint
    fresh = [*map(space.decode, space.sample(np.random.default_rng(0), 20))]
    tunings = [
        results.Tuning(model, "one-list", 1, seed, 1, 0, changes(space, config))
        for seed, config in enumerate([space.default, *fresh])
    ]
    results.append(tmp_path / "results/irace.jsonl", tunings)
    checking.run_check(FAMILY, tmp_path, 1)
    checking.run_check(FAMILY, tmp_path, 2)
    shards = [recording.read(file) for file in sorted(tmp_path.glob("checks/*"))]
    assert [[run.config for run in shard.runs] for shard in shards] == [fresh, fresh]
    assert checking.agreement(tmp_path).runs == 40


@pytest.mark.parametrize("name", sorted(folder.name for folder in RECORDED.iterdir()))
def test_the_generators_still_make_the_recorded_instances(name):
    recorded = Recording(RECORDED / name).instances
    for index in (0, 50, 99):
        assert digest(FAMILIES[name].text(index).encode()) == recorded[index].digest
