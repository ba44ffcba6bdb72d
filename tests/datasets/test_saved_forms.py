"""Recipes, tables and metadata as Windows, spreadsheets and people save them."""

import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import open_dataset, read_marks, read_table
from foldline.datasets.tables.spreadsheet import plain_numbers, readings
from foldline.errors import BadInput
from foldline.jobs.recipes.reading import read_recipe
from foldline.jobs.resolving import resolve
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
        lambda text: text.replace(" = ", "\xa0=\xa0").encode(),
        lambda text: re.sub('"(.*)"', "\u201c\\1\u201d", text).encode(),
        lambda text: f"```toml\n{text}```\n".encode(),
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
        ("[motion]\nduration = 6,9", [], "line 3: 'duration = 6,9' is unclear"),
        ("", ["reference.score_share=0,4"], "with a decimal point"),
        ("[motion]\nsource = 'Scrpt'", [], "cannot be 'Scrpt'"),
    ],
)
def test_a_slip_in_a_recipe_gets_a_suggestion(tmp_path, text, changes, message):
    (tmp_path / "recipe.toml").write_text(f'task = "fold_towel"\n{text}')
    with pytest.raises(BadInput, match=re.escape(message)):
        read_recipe(tmp_path / "recipe.toml", changes)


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
        lambda text: (
            "\ufeffFolds;;;\r\n\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        ),
        lambda text: text.replace("lift\n", "lift\n,,[s],m\n"),
        lambda text: re.sub(r"(?m)^(\w,\w+,[0-9.]+)", r"\1 s", text),
        lambda text: text.replace("11.5", "\uff11\uff11\uff0e\uff15"),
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


def test_a_column_in_two_units_is_not_read_as_one(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,5 mm\n2,7 m\n")
    assert read_table(tmp_path / "t.csv").columns == ("a",)


def test_marks_under_a_title_and_a_row_of_units(tmp_path):
    lines = ["Marks", "Camera;Episode;Frame;U;V;Point", ";-;-;px;px;", "top;3;40;101,25;7;Left Fingertips"]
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
        lambda text: ("// checked\n" + text[:-1] + ", # by me\n}").encode(),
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


@given(st.lists(st.text("0125.e-+", max_size=7) | st.sampled_from(["1.250", "0.250", "1.250e2"]), max_size=3))
def test_the_quick_way_to_read_a_column_agrees_with_the_careful_one(column):
    if (values := plain_numbers(column)) is not None:
        np.testing.assert_array_equal(values, [readings(cell)["."] if cell else np.nan for cell in column])
        assert "." not in "".join(column) or any(list(readings(cell)) == ["."] for cell in column)
