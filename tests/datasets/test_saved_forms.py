"""Recipes, tables and metadata as Windows, spreadsheets and people save them."""

import json
import re
import shutil

import numpy as np
import pytest

from foldline.datasets import open_dataset, read_table
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.cameras.marks import read_marks
from tests.datasets.edits import DATA, codes, edit_info
from tests.factories import CAMERA, make_v2_dataset

RECIPE = """task = "fold_towel"
rig = "aloha"
instructions = ["Fold It"]
[reference]
path = "Données [1] {x} #2"
score_share = 0.4
[cameras.Height]
height = 48
[motion]
source = "script"
[look]
fabric = "print"
"""
TABLE = "episode,group,time_s,lift\na,mon,11.5,0.25\nb,mon,1250.75,\nc,tue,9,-0.5\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: re.sub(r"(?m)^\[?\w+", lambda key: key[0].upper(), text).encode(),
        lambda text: text.replace("score_share", "Score-Share").encode(),
        lambda text: re.sub("fold_towel|aloha|script|print", lambda word: word[0].title(), text).encode(),
    ],
)
def test_a_recipe(tmp_path, save):
    (tmp_path / "recipe.toml").write_bytes(save(RECIPE))
    recipe = read_recipe(tmp_path / "recipe.toml")
    assert (recipe.task, recipe.rig, recipe.motion.source) == ("fold_towel", "aloha", "script")
    assert (recipe.reference.path, recipe.reference.score_share) == (
        str(tmp_path / "Données [1] {x} #2"),
        0.4,
    )
    assert (recipe.instructions, recipe.cameras["Height"].height) == (("Fold It",), 48)  # Users' own words


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("duraton = 6", [], "Did you mean motion.duration?"),
        ("[Motion]\nDuraton = 6", [], "Did you mean 'duration'?"),
        ("[motoin]\nduration = 6", [], "Did you mean 'motion'?"),
        ("[cameras.top]\nhieght = 6", [], "Did you mean 'height'?"),
        ("[[reference.joints]]\ncolum = 'a'", [], "Did you mean 'column'?"),
        ("", ["Motion.Duratoin=6"], "--set: in [motion], unknown key 'Duratoin'. Did you mean 'duration'?"),
        ("seed = 1\nSeed = 2", [], "seed is given twice"),
        ("[motion]\nduration = 6,9", [], "line 3, column 13). 'duration = 6,9' is unclear"),
        ("rig = \u201caloha\u201d", [], "line 2, column 7). That line has a left double quotation mark"),
        ("seed\xa0= 1", [], "That line has a no-break space"),
        ("", ["reference.score_share=0,4"], "with a decimal point"),
        ("[motion]\nsource = 'Scrpt'", [], "cannot be 'Scrpt'"),
    ],
)
def test_a_slip_in_a_recipe_gets_a_suggestion(tmp_path, text, changes, message):
    (tmp_path / "recipe.toml").write_text(f'task = "fold_towel"\n{text}')
    with pytest.raises(BadInput, match=re.escape(message)):
        read_recipe(tmp_path / "recipe.toml", changes)


def test_keywords_in_set_may_have_capitals(tmp_path):
    (tmp_path / "recipe.toml").write_text('task = "fold_towel"')
    recipe = read_recipe(tmp_path / "recipe.toml", ["look.fabric=[Dots,PRINT]", "craft.backend=None"])
    assert (recipe.look.fabric, recipe.craft.backend) == (("dots", "print"), "none")


def test_a_missing_photo_from_set_is_named_where_it_was_looked_for(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    (tmp_path / "recipe.toml").write_text('task = "fold_towel"')
    with pytest.raises(BadInput, match=r"here/denim\.jpg does not exist") as error:
        resolve(read_recipe(tmp_path / "recipe.toml", ["look.fabric_photos=denim.jpg"]), None)
    assert "recipe" not in str(error.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: text.replace("-", "\u2212").replace(",", "|"),
        lambda text: text.replace("b,mon", "b,Mon").replace("episode,group", "Episode,GROUP"),
    ],
)
def test_a_descriptor_table(tmp_path, save):
    (tmp_path / "T.CSV").write_bytes(save(TABLE).encode())
    table = read_table(tmp_path / "T.CSV")
    assert (table.episodes, table.groups, table.columns) == (
        tuple("abc"),
        ("mon", "mon", "tue"),
        ("time_s", "lift"),
    )
    np.testing.assert_array_equal(table.values, [[11.5, 0.25], [1250.75, np.nan], [9, -0.5]])


def test_a_column_with_units_is_left_out_with_the_remedy(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,5 mm\n2,7 m\n")
    table = read_table(tmp_path / "t.csv")
    assert (
        table.columns == ("a",)
        and "left out: b. If one is a measurement, remove the units" in table.warnings[0]
    )


def test_marks_with_semicolons_and_decimal_commas(tmp_path):
    lines = ["Camera;Episode;Frame;U;V;Point", "top;3;40;101,25;7;Left Fingertips"]
    (tmp_path / "m.csv").write_text("\r\n".join(lines), encoding="utf-16")
    ((mark,), _) = read_marks(tmp_path / "m.csv")
    assert (mark.episode, mark.frame, mark.pixel, mark.point) == ("3", 40, (101.25, 7), "left_fingertips")


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    make_v2_dataset(folder := tmp_path_factory.mktemp("pristine") / "v2")
    edit_info(folder, lambda info: info.update(robot_type="a // b, }"))
    return folder


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-16"),
        lambda text: ("// checked\n" + text[:-1] + ", /* by me */\n}").encode(),
        lambda text: json.dumps({key.upper(): value for key, value in json.loads(text).items()}).encode(),
        lambda text: text.replace('"video"', '"Video"').replace("v2.1", "V2.1").encode(),
        lambda text: text.replace('"fps": 10', '"fps": "10,0"').encode(),
    ],
)
def test_info_json(pristine, tmp_path, save):
    root = shutil.copytree(pristine, tmp_path / " .Towels (1) 100% 布")
    (root / "meta/info.json").write_bytes(save((root / "meta/info.json").read_text()))
    dataset = open_dataset(root)
    assert (dataset.schema, dataset.lengths) == (open_dataset(pristine).schema, (9, 6, 7))
    assert codes(dataset.episodes[1].videos[CAMERA].read([2])) == [1002]


def test_files_and_folders_in_another_letter_case(pristine, tmp_path):
    root = shutil.copytree(pristine, tmp_path / "d")
    for name in ("meta/info.json", "meta", DATA, "videos"):
        (root / name).rename((root / name).with_name((root / name).name.upper()))
    dataset = open_dataset(root)
    assert (dataset.lengths, dataset.warnings) == ((9, 6, 7), ())


def test_a_camera_of_a_misspelt_dtype_does_not_vanish_unmentioned(pristine, tmp_path):
    root = shutil.copytree(pristine, tmp_path / "d")
    edit_info(root, lambda info: info["features"][CAMERA].update(dtype="vidoe"))
    assert open_dataset(root).warnings == (f"{CAMERA} has the unknown dtype 'vidoe', so it is left out.",)
