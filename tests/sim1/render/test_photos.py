import io

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from foldline.errors import BadInput
from foldline.sim1.render import Camera, LookSettings, Scene, draw_look, look_at
from foldline.sim1.render import photos as photo_files
from foldline.sim1.render.photos import SurfacePhoto, read_photo, read_photo_set
from foldline.sim1.render.renderer import Renderer

RED, GREEN, BLUE, YELLOW = (200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30)
CORNERS = np.array([[RED, GREEN], [BLUE, YELLOW]], np.uint8)
QUARTERS = CORNERS.repeat(20, axis=0).repeat(40, axis=1)


def corners(pixels):
    rows, columns = pixels.shape[:2]
    return pixels[rows // 4 :: rows // 2, columns // 4 :: columns // 2].astype(int)


def pixels_of(path):
    photo = read_photo(path)
    return SurfacePhoto(name=photo.name, digest=photo.digest).pixels()


def saved(path, pixels=QUARTERS, mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).convert(mode).save(path, quality=95, **options)
    return path


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"progressive": True}),
        ("b.jpeg", "CMYK", {}),
        ("c.png", "RGBA", {}),
        ("d.WebP", "RGB", {"lossless": True}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("bad profile.jpg", "RGB", {"icc_profile": b"not one"}),
        (
            "srgb.jpg",
            "RGB",
            {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()},
        ),
    ],
)
def test_a_photo_keeps_its_colours_however_it_was_saved(tmp_path, name, mode, options):
    np.testing.assert_allclose(
        corners(pixels_of(saved(tmp_path / name, mode=mode, **options))), CORNERS, atol=4
    )


def test_a_colour_profile_is_applied(tmp_path):
    # With the tags of red's and blue's primaries exchanged, the same numbers mean the other colour.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    found = corners(pixels_of(saved(tmp_path / "a.png", icc_profile=swapped)))
    np.testing.assert_allclose(found, CORNERS[..., ::-1], atol=4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_as_its_exif_says(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    found = pixels_of(saved(tmp_path / f"a.{suffix}", np.rot90(QUARTERS, turns), exif=exif))
    assert found.shape == QUARTERS.shape
    np.testing.assert_allclose(corners(found), CORNERS, atol=8)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [[0], [2, 1, 0]])
def test_grey_and_sixteen_bit_photos_keep_their_tones(tmp_path, depth, channels):
    cv2.imwrite(str(tmp_path / "a.png"), QUARTERS[..., channels].astype(depth) * (np.iinfo(depth).max // 255))
    expected = np.broadcast_to(CORNERS[..., channels[::-1]], CORNERS.shape)
    np.testing.assert_allclose(corners(pixels_of(tmp_path / "a.png")), expected, atol=3)


@pytest.mark.parametrize("palette", [False, True])
def test_what_is_transparent_takes_the_mean_of_the_rest(tmp_path, palette):
    cut_out = np.dstack([QUARTERS, np.full(QUARTERS.shape[:2], 255, np.uint8)])
    cut_out[20:] = 0
    image = Image.fromarray(cut_out)
    (image.quantize(3) if palette else image).save(tmp_path / "a.png")
    np.testing.assert_allclose(corners(pixels_of(tmp_path / "a.png"))[1], [(115, 115, 30)] * 2, atol=4)


@pytest.mark.parametrize(("count", "shape"), [(1, (1024, 2048, 3)), (9, (352, 704, 3))])
def test_large_photos_travel_small_and_smaller_if_they_are_many(tmp_path, count, shape):
    saved(tmp_path / "a.jpg", QUARTERS.repeat(50, axis=0).repeat(50, axis=1))
    for number in range(1, count):
        saved(tmp_path / f"{number}.jpg", QUARTERS)
    photos = read_photo_set(LookSettings(table_photos=str(tmp_path)))[0].table_photos
    assert max(photo.pixels().shape for photo in photos) == shape


def test_stray_files_in_a_folder_are_passed_over_and_spoilt_pictures_are_named(tmp_path):
    whole = saved(tmp_path / "towels" / "é 1.JPG").read_bytes()
    saved(tmp_path / "2.png")
    strays = {
        "copy.jpg": whole,
        "._é 1.JPG": b"\0\5",
        "Thumbs.db": b"",
        "notes.txt": b"",
        "cut.jpg": whole[:700],
    }
    for name, contents in strays.items():
        (tmp_path / name).write_bytes(contents)
    (tmp_path / "folder.png").mkdir()
    photo_set, (note,) = read_photo_set(LookSettings(table_photos=str(tmp_path)))

    assert len(photo_set.table_photos) == 2
    assert "1 of 4" in note
    assert "cut.jpg: this picture is damaged" in note


def test_a_very_large_folder_is_thinned_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(photo_files, "MOST_PHOTOS", 3)
    for number in range(9):
        saved(tmp_path / f"{number}.png", QUARTERS + np.uint8(number))
    photo_set, (note,) = read_photo_set(LookSettings(fabric_photos=str(tmp_path)))
    assert {photo.name for photo in photo_set.fabric_photos} == {"0.png", "3.png", "6.png"}
    assert "9 photos" in note


@pytest.mark.parametrize(
    ("source", "message"),
    [("gone.jpg", "does not exist"), ("empty", "holds no photos"), ("phone", "a.HEIC.*Save it as JPEG")],
)
def test_a_source_with_no_photo_is_refused_by_key_and_file(tmp_path, source, message):
    (tmp_path / "empty").mkdir(), (tmp_path / "phone").mkdir()
    (tmp_path / "phone" / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(BadInput, match=f"look.fabric_photos: .*{message}"):
        read_photo_set(LookSettings(fabric_photos=str(tmp_path / source)))


@settings(max_examples=150)
@given(
    kind=st.sampled_from(["JPEG", "PNG", "WEBP"]),
    at=st.integers(0, 400),
    junk=st.binary(max_size=4),
    cut=st.booleans(),
)
@example(kind="JPEG", at=0, junk=b"", cut=False)
def test_a_spoilt_file_gives_a_picture_or_a_clear_error(tmp_path_factory, kind, at, junk, cut):
    whole, path = io.BytesIO(), tmp_path_factory.getbasetemp() / "spoilt.jpg"
    Image.fromarray(QUARTERS).save(whole, kind)
    path.write_bytes(whole.getvalue()[:at] + junk + (b"" if cut else whole.getvalue()[at + len(junk) :]))
    try:
        assert pixels_of(path).shape[2] == 3
    except BadInput as error:
        assert "spoilt.jpg" in str(error)
        assert path.read_bytes() != whole.getvalue()


@pytest.fixture
def seen(tmp_path):
    """Which of the photo's colours is at each world point, in a scene that has it on one surface."""

    def colours_at(surface, size, eye, target, up, points):
        photos = {f"{surface}_photos": str(saved(tmp_path / "a.png")), f"{surface}_photo_size": size}
        asked = LookSettings(
            **photos, light_warmth=0, light_elevation_deg=90, light_strength=0.6, ambient=0.4
        )
        look = draw_look(asked, np.random.default_rng(0), read_photo_set(asked)[0])
        uv, faces = np.array([[0, 0], [0.4, 0], [0.4, 0.4], [0, 0.4]]), np.array([[0, 1, 2], [0, 2, 3]])
        renderer = Renderer(Scene(parts=[], cloth_faces=faces, cloth_uv=uv, table=(-1, 1, -1, 1), look=look))
        renderer.pose(np.zeros((0, 4, 4)), np.column_stack([uv, np.full(4, 0.001)]))
        camera, pose = Camera(height=200, width=200, fovy_deg=90), look_at(eye, target, up)
        columns, rows, _ = camera.project(pose, points).round().astype(int).T
        found = renderer.draw(camera, pose).rgb[rows, columns].astype(int)
        errors = np.abs(found[:, None] - CORNERS.reshape(-1, 3)).max(axis=2)
        assert errors.min(axis=1).max() < 30
        return [tuple(colour) for colour in CORNERS.reshape(-1, 3)[errors.argmin(axis=1)]]

    return colours_at


@pytest.mark.parametrize(
    ("surface", "size", "corner", "across", "height"),
    [
        ("fabric", None, 0, 0.4, 0.4),
        ("fabric", 0.2, 0, 0.2, 0.1),
        ("table", None, -1, 2, 2),
        ("table", 0.3, -1, 0.3, 0.15),
    ],
)
def test_from_above_a_photo_is_upright_and_of_its_size(seen, surface, size, corner, across, height):
    shares = [
        (0.25, 0.75),
        (0.65, 0.85),
        (0.25, 0.25),
        (0.75, 0.25),
        *[(1.25, 0.25), (1.75, 1.25)] * bool(size),
    ]
    points = [(corner + x * across, corner + y * height, 0) for x, y in shares]
    points[1] = (0.8, 0.8, 0) if (surface, size) == ("table", None) else points[1]  # Clear of the cloth
    middle = corner + across / 2
    found = seen(surface, size, (middle, middle, 1.5 * across), (middle, middle, 0), (0, 1, 0), points)
    assert found == [RED, GREEN, BLUE, YELLOW, YELLOW, RED][: len(points)]


@pytest.mark.parametrize("ahead", [(0, 1), (1, 0), (0, -1), (-1, 0)])
@pytest.mark.parametrize(("size", "across", "height"), [(None, 4.6, 2.5), (2, 2, 1)])
def test_a_photo_is_upright_on_each_wall(seen, ahead, size, across, height):
    wall, right = 2.3 * np.array([*ahead, 0]), np.array([ahead[1], -ahead[0], 0])
    shares = [(0.4, 0.75), (0.6, 0.75), (0.4, 0.4), (0.6, 0.4)]
    points = [wall + (x * across - 2.3) * right + (0, 0, y * height - 0.75) for x, y in shares]
    eye = 0.3 * wall + (0, 0, 0.9)
    assert seen("background", size, eye, np.add(wall, (0, 0, 0.6)), (0, 0, 1), points) == [
        RED,
        GREEN,
        BLUE,
        YELLOW,
    ]


def test_a_back_without_a_front_is_noted(tmp_path):
    Image.fromarray(QUARTERS).save(photo := tmp_path / "cloth.png")
    (note,) = read_photo_set(LookSettings(back_photos=[str(photo)]))[1]
    assert "look.back_photos is not used" in note
    assert not read_photo_set(LookSettings(back_photos=[str(photo)], fabric_photos=[str(photo)]))[1]
