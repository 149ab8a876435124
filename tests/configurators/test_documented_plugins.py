import re
from pathlib import Path

from smac_racing.testing import check_configurator, check_protocol

PAGE = Path(__file__).parents[2] / "docs" / "dev" / "extending.md"


def test_the_plugins_in_the_guide_keep_the_contract():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S):
        if "smac_racing.testing" not in block:
            exec(block, names)
    check_configurator(names["random_search"])
    check_protocol(names["TE_TWICE"])
