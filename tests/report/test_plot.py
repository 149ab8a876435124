from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smac_racing.report.axes import Ruler
from smac_racing.report.plot import MOST_POINTS, Axis, Plot, Point

VALUES = st.floats(-1e15, 1e15).filter(lambda value: value == 0 or abs(value) > 1e-30)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(VALUES, max_size=4), st.booleans())
def test_ticks_say_where_they_are(values, log):
    ruler = Ruler(Axis(log=log), values)
    ticks = ruler.ticks()
    assert 2 <= len(ticks) <= 8 and len({text for _, text in ticks}) == len(ticks)
    for value, text in ticks:
        assert ruler.share(float(text.replace(",", ""))) == pytest.approx(
            ruler.share(value), abs=0.01
        )
    shares = [ruler.share(value) for value in sorted(values)]
    assert shares == sorted(shares) and all(0 < share < 1 for share in shares)


def test_any_text_gives_a_valid_file():
    text = '<a href="x">&\x00\udcff'
    plot = Plot(text, Axis(text), Axis(categories=[text]))
    plot.bars(text, [Point(1, 0, text)])
    drawing = ElementTree.fromstring(plot.svg())
    assert list(drawing.itertext()).count('<a href="x">&\ufffd\ufffd') == 3


def test_a_plot_says_when_it_leaves_points_out():
    plot = Plot("many", Axis(), Axis())
    plot.points("all", [Point(n, n, f"p{n}") for n in range(5000)])
    assert plot.svg().count("<title>") == MOST_POINTS
    assert "Of 5,000 points" in plot.note
