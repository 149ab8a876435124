import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def head_to_head(folder, arguments):
    command = [sys.executable, "-m", "benchmarks.head_to_head.compare", folder, *arguments.split()]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)


def test_a_tuning_keeps_its_allowance_and_is_not_repeated(tmp_path):
    arguments = "--scenarios rugged --seeds 1 --scale 0.3 --methods ours-half"
    assert "done" in head_to_head(tmp_path, arguments).stderr
    [record] = [json.loads(path.read_text()) for path in tmp_path.glob("*/ours-half/*.json")]
    [tested] = [json.loads(path.read_text()) for path in tmp_path.glob("*/test-0.json")]
    costs = [cost for by_config in tested.values() for cost in by_config.values()]
    assert len(costs) == 30
    assert record["par10"] == pytest.approx(sum(costs) / 30)
    assert record["target_seconds"] < record["spent"] <= 1.05 * record["budget"] / 2
    assert head_to_head(tmp_path, arguments).stderr == ""


def test_each_scenario_is_judged_against_its_better_peer(tmp_path):
    costs = {
        "smooth": {"ours": (2, 8), "ours-half": (1, 1), "smac": (1, 1), "irace": (9, 9)},
        "wide": {"ours": (1, 1), "ours-half": (2, 2), "smac": (9, 9), "irace": (4, 4)},
    }
    for scenario, methods in costs.items():
        for method, by_seed in methods.items():
            folder = tmp_path / f"{scenario}-full-1" / method
            folder.mkdir(parents=True)
            for seed, cost in enumerate(by_seed):
                record = {"par10": cost, "budget": 10, "spent": 9, "target_seconds": 8, "runs": [5]}
                (folder / f"{seed}.json").write_text(json.dumps(record | {"fair": cost != 8}))
    arguments = "--table --seeds 2 --scenarios smooth wide --methods ours ours-half smac irace"
    lines = head_to_head(tmp_path, arguments).stdout.splitlines()
    # The log ratios have the standard error ln 2, and Student's t for two seeds is 12.706.
    assert "| smooth | ours | smac | 4 (0.000599 to 2.67e+04) |" in lines
    assert "| wide | ours | irace | 0.25 (0.25 to 0.25) |" in lines
    assert "| Geometric mean | ours-half |  | 0.707 (0.707 to 0.707) |" in lines
    assert lines[-3:] == [
        "No scenario over 10% worse at equal CPU: no",
        "No worse overall at half the CPU: yes",
        "Provisional: 1 of 16 tunings missing, failed or off budget.",
    ]
