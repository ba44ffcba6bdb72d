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


def test_any_fabric_is_spread_as_the_measured_ones_are(shared):
    density, warp, weft, *_ = np.loadtxt(
        shared("data/fabrics/cantilever_618.csv"), delimiter=",", skiprows=1
    ).T
    real = np.log([density, 1e-9 * np.sqrt(warp * weft)])
    settings, rng = ClothSettings(material="any_fabric").filled(), np.random.default_rng(0)
    drawn = np.log([(one.density, one.bending) for one in (settings.draw(rng) for _ in range(1000))]).T

    assert np.median(drawn, axis=1) == pytest.approx(np.median(real, axis=1), abs=0.3)
    assert np.corrcoef(drawn)[0, 1] == pytest.approx(np.corrcoef(real)[0, 1], abs=0.15)


def test_a_towel_bends_as_a_usual_fabric_does_unless_its_bending_is_given():
    rng = np.random.default_rng(0)
    assert 1.1e-5 < np.median([ClothSettings().draw(rng).bending for _ in range(300)]) < 1.7e-5
    given = [ClothSettings(bending=(1e-5, 9e-5)).draw(rng) for _ in range(300)]
    assert np.median([one.bending for one in given]) == pytest.approx(5e-5, rel=0.15)
    assert {one.bending_ratio for one in given} == {1}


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
