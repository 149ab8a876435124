"""Small jobs, and their reports as a reader sees them."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from toy import EASY, HARD, INTERMEDIATE, Toy, space

from smac_racing import tune
from smac_racing.report.page import write_report


def toy_job(folder, target=None, *, instances=EASY, **options):
    usual = {"intermediate": INTERMEDIATE, "test": HARD, "cutoff": 2, "budget_runs": 150}
    usual |= {
        "configurator": "roar",
        "runs": 2,
        "seed": 0,
        "validation": "te-cri",
        "space": space(),
    }
    return tune(target or Toy(), instances=instances, output_dir=folder, **usual | options)


class Page(HTMLParser):
    """Writes a job's report, and reads its text, table rows, tags and plots."""

    def __init__(self, folder):
        super().__init__()
        self.source = write_report(folder).read_text(encoding="utf-8")
        self.rows, self.tags, self.text, self._open = [], set(), "", None
        self.feed(self.source)
        drawings = map(ElementTree.fromstring, re.findall("<svg .*?</svg>", self.source, re.DOTALL))
        self.plots = {drawing.get("aria-label"): drawing for drawing in drawings}
        for drawing in self.plots.values():
            for element in drawing.iter():
                assert not re.search("nan|inf", element.get("d", "") + element.get("width", ""))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open = tag
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._open = None
        self.text += "" if tag == "span" else "\n"

    def handle_data(self, data):
        if self._open not in ("style", "script"):
            self.text += data
        if self._open in ("td", "th"):
            self.rows[-1][-1] += data

    def row(self, first):
        return next(row[1:] for row in self.rows if row[0].strip() == first)

    def marks(self, title):
        """What the pointer reveals in a plot, and the outline of each mark."""
        groups = (g for g in self.plots[title].iter() if len(g) and g[0].tag.endswith("title"))
        return {group[0].text: group[1].get("d") for group in groups}
