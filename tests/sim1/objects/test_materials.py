import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.material_file import Marking, MaterialFile, open_material_file, write_material_file
from foldline.sim1.objects.settings import ClothSettings

FORMAT_1 = """
format_version = 1
material = { kind = "rope", density = 0.05, bending = 0.002, stuck_bending = 0.001 }
range = { bending = [0.0015, 0.0025] }
marking = { length_scale = 0.99, kinks = 0.5, clamp = 0.8, vertices = 0 }
fit = { solver = "mpm", scoring_error_mm = 6.1, unconstrained = ["twist"] }
"""


def test_a_format_1_file_opens_and_survives_being_written_again(tmp_path):
    (tmp_path / "a.toml").write_text(FORMAT_1, encoding="utf-8-sig")
    material_file = open_material_file(tmp_path / "a.toml")
    write_material_file(tmp_path / "b.toml", material_file)

    assert material_file.material == RopeMaterial(density=0.05, bending=0.002, stuck_bending=0.001)
    assert material_file.marking == Marking(length_scale=0.99, kinks=0.5, clamp=0.8)
    assert open_material_file(tmp_path / "b.toml") == material_file


def test_a_recipe_draws_from_its_own_ranges_then_the_files_then_the_files_values(tmp_path):
    ranges = {"bending": (1e-5, 2e-5), "density": (0.3, 0.4)}
    write_material_file(tmp_path / "felt.toml", MaterialFile(material=Fabric(warp=321), range=ranges))
    settings = ClothSettings(material=str(tmp_path / "felt.toml"), density=(0.1, 0.11)).filled()
    (tmp_path / "felt.toml").unlink()
    drawn = [settings.draw(np.random.default_rng(seed)) for seed in range(20)]

    assert all(0.1 <= f.density <= 0.11 and 1e-5 <= f.bending <= 2e-5 and f.warp == 321 for f in drawn)
    assert np.ptp([fabric.bending for fabric in drawn]) > 5e-6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("density = 0.05", "density = 50", "material.density: .* SI units"),
        ("density", "densty", "Did you mean 'density'"),
        ('kind = "rope", ', "", 'kind = "cloth" or "rope"'),
        ("{ bending = [", "{ warp = [", "unknown property 'warp'"),
        ("0.0025", "25", "range"),
        ("format_version = 1", "format_version = 2", "Upgrade"),
        ("= 0.99", "=", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_file_gets_one_line(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(FORMAT_1.replace(old, new))
    with pytest.raises(BadInput, match=f"a.toml: .*{message}") as error:
        open_material_file(tmp_path / "a.toml")
    assert "\n" not in str(error.value)


def test_a_wrong_preset_is_refused():
    with pytest.raises(BadInput, match="Did you mean 'denim'"):
        open_material_file("denin")
    with pytest.raises(BadInput, match="is for rope"):
        open_material_file("rope", "cloth")
