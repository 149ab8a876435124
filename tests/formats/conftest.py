import sys

import pytest

PCS = """\
heuristic {greedy, random, tabu} [greedy]
restarts [1, 10000] [100] il
decay real [0.5, 0.999] [0.95]
tenure integer [1, 50] [7]
tenure | heuristic in {tabu}
{heuristic=random, restarts=1}
"""
SCENARIO = f"""\
algo = "{sys.executable}" wrapper.py
paramfile = params.pcs
run_obj = runtime
cutoff_time = 5
tunerTimeout = 3600
instance_file = train.txt
test_instance_file = test.txt
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file under a fresh working folder, whose name has a space and an accent."""
    folder = tmp_path / "mes données"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def write_file(name, content=""):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def space():
    from smac_racing.aclib.pcs import parse_pcs

    return parse_pcs(PCS)


@pytest.fixture
def scenario(write):
    """Writes a sound scenario with more lines, which win over earlier ones."""

    def write_scenario(lines="", folder="."):
        write(f"{folder}/params.pcs", PCS)
        write(f"{folder}/wrapper.py", "print('Result for SMAC: SAT, 0.02, 7, 3.5, 1')")
        write(f"{folder}/train.txt", "data/a.cnf SAT\ndata/b.cnf UNSAT\n")
        write(f"{folder}/test.txt", "data/c.cnf\n")
        for name in "abc":
            write(f"{folder}/data/{name}.cnf")
        return write(f"{folder}/scenario.txt", SCENARIO + lines)

    return write_scenario


@pytest.fixture(
    params=[
        pytest.param(lambda text: text, id="clean"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
        pytest.param(lambda text: "\ufeff" + text, id="bom"),
        pytest.param(lambda text: "\n \n" + text.replace("\n", "  \n\n"), id="blank rows"),
        pytest.param(lambda text: text.replace(" ", "\t"), id="tabs"),
        pytest.param(lambda text: text.rstrip(), id="no last newline"),
    ]
)
def saved(request):
    """One of the ways in which an editor saves a text."""
    return request.param
