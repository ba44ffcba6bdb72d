"""The files of a report."""

import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from foldline.alignment import AlignmentSettings, Descriptors, assess, write_report
from foldline.datasets import read_table
from tests.factories import make_descriptors

MARKUP, FORMULA = '<script>"x" & $\\y$ {{ 7 }}</script>', "=1+1"
HEADERS = ["motion:lift [m]", f"{MARKUP} [<b>]", "@speed"]
QUICK = AlignmentSettings(permutations=199)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add((tag, *(value for name, value in attrs if name == "aria-label")))
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    synthetic, real = rng.normal(size=(80, 3)), rng.normal(1, 0.8, (12, 3))
    real[0, 1], synthetic[5, 2] = 20, np.nan
    names = [MARKUP, FORMULA, "plié\x1b[2J", *map(str, range(77))]
    return assess(
        make_descriptors(synthetic, HEADERS, episodes=names),
        make_descriptors(real, HEADERS, episodes=names[2::-1] + names[3:12]),
        QUICK,
        stand_in=True,
        notes=[f"A note with {MARKUP}"],
    )


@pytest.fixture(scope="module")
def folder(report, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "report"
    write_report(report, out, weights=True)
    return out


def test_the_record_has_the_same_figures_for_the_whole_and_each_family(report, folder):
    record = json.loads((folder / "report.json").read_text())
    assert (record["n_real"], record["n_synthetic"], record["differs"]) == (12, 80, True)
    assert record["coverage"]["value"] == 1 - len(record["uncovered"]) / 12
    assert record["uncovered"][0]["descriptor"] == MARKUP
    assert record["reference_simulated"] is True
    assert {(gap["descriptor"], gap["side"]) for gap in record["gaps"]} == {
        (gap.descriptor.name, "above") for gap in report.gaps
    }
    figures = {"n_real", "n_synthetic", "differs", "p_value", "coverage", "precision", "gaps"}
    assert all(figures <= set(part) for part in [record, *record["families"].values()])
    assert record["families"]["motion"]["descriptors"] == ["lift"]
    appearance = record["families"]["appearance"]
    assert (appearance["checked"], appearance["differs"], appearance["precision"]) == (False, None, None)


def test_the_page_states_every_finding_and_needs_no_network(report, folder):
    page = Page(folder / "index.html")
    sentences = [finding.sentence for finding in (*report.gaps, *report.coverage.uncovered)]
    assert all(text in page.text for text in [report.verdict, *sentences, *report.warnings])
    assert "simulated stand-in" in page.text
    assert len({tag for tag in page.tags if tag[-1].startswith("Synthetic and real values")}) == len(HEADERS)
    assert all(source.startswith(("data:", "#")) or (folder / source).exists() for source in page.sources)


def test_users_text_stays_text(report, folder):
    page = Page(folder / "index.html")
    assert f"A note with {MARKUP}" in page.text
    assert ("script",) not in page.tags
    assert ("svg", f"Synthetic and real values of {MARKUP}") in page.tags
    for name in ("synthetic.csv", "real.csv", "weights.csv"):
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert f"'{FORMULA}" in cells
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert "Episode plié\\x1b[2J" in report.summary()


def test_the_written_tables_give_the_same_comparison_again(report, folder):
    sides = (Descriptors.from_table(read_table(folder / name)) for name in ("synthetic.csv", "real.csv"))
    again = assess(*sides, QUICK)
    assert (again.descriptors, again.gaps) == (report.descriptors, report.gaps)
    assert (again.p_value, again.coverage) == (report.p_value, report.coverage)
    weights = read_table(folder / "weights.csv")
    assert dict(zip(weights.episodes, weights.values[:, 0], strict=True)) == pytest.approx(again.weights)


def test_with_few_rollouts_no_coverage_is_printed(tmp_path):
    rng = np.random.default_rng(0)
    write_report(assess(*(make_descriptors(rng.normal(size=(n, 1))) for n in (6, 4)), QUICK), tmp_path)
    assert set(json.loads((tmp_path / "report.json").read_text())["coverage"].values()) == {None}
    assert "needs at least 19 independent rollouts" in Page(tmp_path / "index.html").text


def test_the_files_keep_this_machines_folders_out_of_a_warning_and_the_terminal_does_not(report, tmp_path):
    noted = replace(report, warnings=("Reference: /home/jo/secret/top.mp4 is damaged.",))
    write_report(noted, tmp_path / "report")
    for name in ("report.json", "index.html"):
        text = (tmp_path / "report" / name).read_text(encoding="utf-8")
        assert "top.mp4 is damaged" in text and "/home/jo" not in text
    assert "/home/jo/secret/top.mp4" in noted.summary()
