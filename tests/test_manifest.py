import subprocess
import sys
from pathlib import Path

import pytest

from foldline.errors import BadInput
from foldline.storage import manifest
from tests.folders import contents


def write(folder, remove=(), **files):
    with manifest.new_files(folder, remove) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def replace_folder(folder, text):
    with manifest.new_folder(folder) as scratch:
        (scratch / "meta").mkdir()
        (scratch / "meta/card").write_text(text)


def test_own_files_are_replaced_and_removed_and_others_stay(tmp_path):
    write(tmp_path, a="1", b="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, remove=["a", "b"], a="2")
    assert {name: data for name, data in contents(tmp_path).items() if name != manifest.FILE} == {
        "a": b"2",
        "notes": b"mine",
    }
    assert subprocess.run(["sha256sum", "--check", "--strict", manifest.FILE], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    "asked", [{"a": "2", "b": "2"}, {"remove": ["a"], "b": "2"}, {"notes": "2"}, {"link": "1"}]
)
def test_an_edited_or_added_file_is_refused_and_nothing_is_written(tmp_path, asked):
    write(tmp_path, a="1", b="1", link="1")
    (tmp_path / "a").write_text("9")
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("b")
    before = contents(tmp_path)
    with pytest.raises(BadInput, match="would lose"):
        write(tmp_path, **asked)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("renames", range(4))
def test_a_write_that_is_cut_off_at_any_step_can_be_made_again(tmp_path, monkeypatch, renames):
    write(tmp_path, a="1", b="1")
    left, replace = iter(range(renames)), Path.replace

    def until_killed(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", until_killed)
        write(tmp_path, a="2", b="2")
    write(tmp_path, a="3", b="3")
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == "3"


def test_a_large_file_that_is_edited_in_place_is_noticed(tmp_path):
    write(tmp_path, video="0" * 2**21)
    manifest.check_folder(tmp_path)
    with (tmp_path / "video").open("r+") as file:
        file.write("1")
    assert manifest.changed(tmp_path, ["video"]) == ["video"]


def test_a_file_added_while_a_folder_is_being_made_is_kept(tmp_path):
    replace_folder(folder := tmp_path / "out", "first")
    with pytest.raises(BadInput, match=r"\.git/HEAD"), manifest.new_folder(folder):
        (folder / ".git").mkdir()
        (folder / ".git/HEAD").write_text("mine")
    assert (folder / ".git/HEAD").read_text() == "mine" and (folder / "meta/card").read_text() == "first"


def test_output_with_no_manifest_is_kept_once_before_it_is_replaced(tmp_path):
    (tmp_path / "whole").mkdir()
    for path in (tmp_path / "a", tmp_path / "whole/card"):
        path.write_text("perhaps edited")
    for text in ("second", "third"):
        manifest.adopt(tmp_path, ["a"])
        write(tmp_path, a=text)
        replace_folder(tmp_path / "whole", text)
    kept = {name for name, data in contents(tmp_path).items() if data != b"third" and manifest.counts(name)}
    assert kept == {"earlier/a", "whole.earlier/card"}


def test_what_a_killed_writer_left_is_deleted_and_a_live_one_keeps_others_out(tmp_path):
    out, other = tmp_path / "out[1]", tmp_path / ".partial-12345678-out1"
    other.mkdir()
    code = (
        "import sys, pathlib; from foldline.storage import manifest\n"
        "with manifest.new_folder(pathlib.Path(sys.argv[1])) as scratch:\n"
        "    (scratch / 'half').touch(); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        with pytest.raises(BadInput, match="another job"), manifest.new_folder(out):
            pass
        assert list(tmp_path.rglob("half"))
        writer.kill()
    with manifest.new_folder(out) as scratch:
        (scratch / "whole").touch()
    assert set(tmp_path.iterdir()) == {out, other} and list(manifest.names_in(out)) == ["whole"]
