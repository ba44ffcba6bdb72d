"""TOML that would exhaust the parser is refused first, wherever it is read."""

import time

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from foldline import limits
from foldline.datasets import open_dataset
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.settings import load_toml
from foldline.sim1.objects.material_file import open_material_file
from foldline.sim1.rigs import Rig

VALUES = {
    "arrays": ("[" * 2000 + "]" * 2000, limits.TOML_DEPTH),
    "tables": ("{a=" * 2000 + "1" + "}" * 2000, limits.TOML_DEPTH),
    "after a string": ('["""]]"]"""", ' * 2000 + "]" * 2000, limits.TOML_DEPTH),
    "inline key": ("{" + " . ".join(["'a'", '"b"'] * 10_000) + "=1}", limits.TOML_DEPTH),
    "digits": ("-" + "9" * 5000, limits.TOML_NUMBER),
    "hexadecimal": ("0x" + "f" * 5000, limits.TOML_NUMBER),
    "items": ("[" + "1," * 100_000 + "]", limits.TOML_ITEMS),
    "size": ("'" + "a" * 2**20 + "'", limits.TOML),
}
LONG_KEY = ".".join("a" * 20_000)
FILES = {name: (f"seed = {value}", limit) for name, (value, limit) in VALUES.items()}
FILES |= {"key": (f"{LONG_KEY} = 1", limits.TOML_DEPTH), "heading": (f"[{LONG_KEY}]", limits.TOML_DEPTH)}


def read_aloha(path):
    path.with_name("episode_0.hdf5").touch()
    open_dataset(path.parent)


@pytest.mark.parametrize(
    "read", [read_recipe, Rig, lambda path: open_material_file(str(path), "cloth"), read_aloha]
)
@pytest.mark.parametrize(("text", "limit"), FILES.values(), ids=FILES)
def test_every_kind_of_file_is_refused_quickly(tmp_path, read, text, limit):
    (path := tmp_path / "aloha.toml").write_text(text)
    began = time.process_time()
    with pytest.raises(limits.TooLarge, match=rf"aloha\.toml.*limit of {limit.spelled(limit.most)}"):
        read(path)
    assert time.process_time() - began < 2


@pytest.mark.parametrize("change", [f"{LONG_KEY}=1", *(f"seed={v}" for v, _ in VALUES.values())], ids=len)
def test_so_is_a_change_on_the_command_line(change):
    with pytest.raises(limits.TooLarge, match="--set"):
        build_recipe({"task": "fold_towel"}, [change], "")


TEXT = st.lists(st.sampled_from(["a." * 20, "[" * 20, "9" * 200, *"\"'\\#\n", '"""', "'''"])).map("".join)


@given(
    fields=st.dictionaries(
        TEXT.map(" {}".format), TEXT | st.lists(st.floats(-1e9, 1e9, allow_subnormal=False)), max_size=4
    ),
    long=st.booleans(),
)
def test_what_is_in_strings_and_comments_is_not_counted_and_hides_nothing(fields, long):
    text = f'# {"[a." * 40} "\n{tomli_w.dumps(fields, multiline_strings=long)}'
    assert load_toml(text, "") == fields
    with pytest.raises(limits.TooLarge):
        load_toml(f"{text}\n{'b.' * 16}b = 1", "")
