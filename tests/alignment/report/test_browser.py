"""The page in headless Chromium."""

import json
import shutil
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from foldline.alignment import assess, write_report
from foldline.alignment.evidence import Filmstrips
from foldline.alignment.steering_record import Closeness, Move, Score, SteeringRecord
from tests.alignment.report.world import QUICK, recordings, report_on_run, sweep
from tests.factories import make_descriptors

MARKUP = '</svg><img src="gone.png" class="planted"><script>document.title = "ran"</script>{{ 7 }}'
LONG = "unbroken" * 20
CASES = ["run", "table", "few", "alike"]
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]


def everything():
    """A run with video, rejections, steering and a stress sweep."""
    hidden = {"scene.x": (0.04, 0.08), "motion.lift": (0.6, 0.8)}
    frames = np.full((5, 48, 64, 3), (200, 40, 10), np.uint8)
    near, far = Closeness(distance=0.2, coverage=0.9, precision=0.8), Closeness(distance=2.0)
    steering = SteeringRecord(
        reference="",
        fitting=(),
        scoring=(),
        moves=(
            Move(key="scene.width", before=(0.2, 0.32), after=(0.2, 0.32), fitted=(0.28, 0.32), kept=True),
            Move(key="look.table_colours", before=(), after=(MARKUP,), fitted=(MARKUP,)),
        ),
        rounds=(),
        chosen=0,
        scores={"all": Score(before=far, after=near, real=near)},
    )
    return report_on_run(
        recordings(1, hidden, idle=30),
        {"scene.width": (0.2, 0.34)},
        fails=lambda table: table.column("grasp_separation") > 0.315,
        film=lambda *_: Filmstrips(camera=MARKUP, real=frames, synthetic=frames[..., ::-1]),
        steering=steering,
        unsteered=recordings(2, {"scene.x": (-0.1, 0)}),
        stress=sweep(MARKUP),
    )


def awkward_table():
    rng = np.random.default_rng(0)
    headers = [f"{MARKUP} [<b>]", f"{LONG}:{LONG} [{LONG}]", "constant", "huge", "tiny"]
    names, scale = [MARKUP, LONG, *map(str, range(58))], [1, 1, 0, 1e12, 1e-12]
    made, real = rng.normal(size=(60, 5)) * scale, rng.normal(2, 1, (12, 5)) * scale
    real[:2, :2] = [[9, 2], [2, 9]]
    sides = (make_descriptors(side, headers, episodes=names[: len(side)]) for side in (made, real))
    return assess(*sides, QUICK, stand_in=True, notes=[MARKUP, LONG])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    reports = {
        "run": everything(),
        "table": awkward_table(),
        "few": assess(recordings(0, count=5), replace(recordings(1, count=3), paths={}), QUICK),
        "alike": report_on_run(recordings(1)),
    }
    root = tmp_path_factory.mktemp("pages")
    for name, report in reports.items():
        write_report(report, root / name)
    return root


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs `chromium` on PATH (see docs/development.md)")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


def visit(tab, folder, width=1280):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto((folder / "index.html").as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_the_page_asks_for_nothing_logs_nothing_and_fits_a_phone_and_a_desktop(tab, folders, case):
    requests, messages = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", lambda error: messages.append(error.message))
    visit(tab, folders / case)
    for width in (1280, 920, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width

    assert [url for url in requests if not url.startswith("data:")] == [
        (folders / case / "index.html").as_uri()
    ]
    assert messages == []
    assert tab.evaluate("[...document.images].every(each => each.naturalWidth > 0)")
    assert tab.evaluate(
        "[...document.querySelectorAll('a[href^=\"#\"]')].every(a => document.querySelector(a.hash))"
    )


@pytest.mark.parametrize("case", CASES)
def test_the_page_shows_the_figures_and_sentences_of_the_record(tab, folders, case):
    record = visit(tab, folders / case)
    shown = tab.evaluate(
        "[...document.querySelectorAll('[data-figure]')].map(e => [e.dataset.figure, e.innerText])"
    )
    assert {"n_real", "precision", "limits/detectable_shift"} <= {path for path, _ in shown}
    for path, text in shown:
        value = reduce(lambda part, key: part[int(key) if key.isdigit() else key], path.split("/"), record)
        number = text.removesuffix("%").replace(",", "")
        half_a_digit = 0.501 * 10 ** -len(number.partition(".")[2])
        assert float(number) == pytest.approx(value * (100 if text.endswith("%") else 1), abs=half_a_digit), (
            path
        )

    words = tab.inner_text("body")
    sentences = [each["sentence"] for each in record["gaps"] + record["uncovered"]]
    sentences += [step[part] for step in record["steps"] for part in ("advice", "command")]
    assert [each for each in (record["verdict"], *sentences, *record["warnings"]) if each not in words] == []


@pytest.mark.parametrize("case", ["run", "table"])
def test_users_text_is_shown_as_text(tab, folders, case):
    visit(tab, folders / case)
    assert MARKUP in tab.inner_text("body")
    assert tab.locator(".planted, script").count() == 0


def test_the_first_screen_has_the_verdict_the_families_and_three_steps(tab, folders):
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto((folders / "run" / "index.html").as_uri())
    for selector in ("h1", "#trust", "#steps > ol > li:nth-child(3)"):
        box = tab.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800


def test_a_run_has_every_section_and_a_table_only_those_it_can_speak_to(tab, folders):
    def sections(case):
        visit(tab, folders / case)
        return set(tab.evaluate("[...document.querySelectorAll('section')].map(each => each.id)"))

    assert sections("table") | {"workspace", "filter", "stress"} == sections("run") != sections("table")
    visit(tab, folders / "run")
    assert tab.locator(".strip img").count() == 3 * 2 * 5
    assert "success collapsed at 0.7" in tab.inner_text("#steps")
    assert "extrapolation" in tab.inner_text("#alignment")
