import json
import shutil

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from foldline.cli.inspect import inspect
from foldline.datasets import write_lerobot
from tests.factories import CAMERA, make_dataset, make_episode, make_schema


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


def test_json_has_the_counts_and_the_faults(tmp_path):
    make_dataset(tmp_path / "d", lengths=(9, 6))
    shutil.rmtree(tmp_path / "d/videos")
    facts = json.loads(run(tmp_path / "d", "--json"))
    expected = {"version": "v3.0", "episodes": 2, "frames": 15, "fps": 10, "cameras": [CAMERA]}
    assert {key: facts[key] for key in expected} == expected
    assert "Video is missing" in facts["warnings"][0]


def test_a_table_has_the_same_keys(tmp_path):
    (tmp_path / "t.csv").write_text("episode,lift\na,1\nb,2\n")
    facts = json.loads(run(tmp_path / "t.csv", "--json"))
    expected = {"version": "table", "episodes": 2, "frames": None, "fps": None, "cameras": [], "warnings": []}
    assert {key: facts[key] for key in expected} == expected


def test_users_text_is_shown_and_not_obeyed(tmp_path):
    make_dataset(tmp_path / "d", schema=make_schema(joints=("[/bold]", "[red]x", "\x1b[2J")))
    assert r"[/bold], [red]x, \x1b[2J" in run(tmp_path / "d")


def test_the_command_lag_is_printed(tmp_path):
    swing = np.sin(np.arange(63)[:, None] / [4, 5, 6]).astype(np.float32)
    episode = make_episode(length=60, state=0.99 * swing[:-3], action=swing[3:], videos={})
    write_lerobot(tmp_path / "d", make_schema(cameras={}), [episode])
    assert json.loads(run(tmp_path / "d", "--json"))["lag"]["seconds"] == pytest.approx(0.3, abs=0.01)
    assert "lag         The state trails the action by 0.3" in run(tmp_path / "d")
