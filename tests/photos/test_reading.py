import io
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from photos.files import difference, png_header, red_and_blue_swapped, saved, tagged
from PIL import Image, ImageCms, ImageOps

from lookalike.errors import PhotoError
from lookalike.photos.opening import MAX_BYTES
from lookalike.photos.photo import Box
from lookalike.photos.reading import encode_jpeg, read_photo


@pytest.mark.parametrize(
    ("format", "mode", "options", "tolerance"),
    [
        ("JPEG", "RGB", {"quality": 95}, 3),
        ("JPEG", "RGB", {"quality": 95, "progressive": True}, 3),
        ("JPEG", "CMYK", {"quality": 95}, 3),
        ("PNG", "RGBA", {}, 0),
        ("PNG", "P", {}, 0),
        ("PNG", "1", {}, 0),
        ("WEBP", "RGB", {"lossless": True}, 0),
        ("AVIF", "RGB", {"quality": 95, "speed": 10}, 3),
        ("HEIF", "RGB", {"quality": 95}, 3),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}, 0),
        ("TIFF", "P", {}, 0),
        ("TIFF", "P", {"compression": "tiff_lzw"}, 0),
        ("TIFF", "CMYK", {}, 0),
        ("TIFF", "LA", {}, 0),
        ("GIF", "P", {}, 0),
        ("BMP", "RGB", {}, 0),
    ],
)
def test_each_format_matches_its_plain_twin(scene, format, mode, options, tolerance):
    image = scene().convert(mode)
    pixels = read_photo(saved(image, format, **options), 500).pixels
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable
    assert difference(pixels, image.convert("RGB")) <= tolerance


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pillow_mode_is_read(mode):
    assert read_photo(Image.new(mode, (40, 20)), 10).pixels.shape == (5, 10, 3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_every_orientation_comes_out_upright(scene, format, orientation):
    stored = scene(192, 128)
    data = saved(stored, format, exif=tagged(orientation), **({} if format == "TIFF" else {"quality": 95, "speed": 10}))
    stored.info["exif"] = tagged(orientation).tobytes()
    upright = np.asarray(ImageOps.exif_transpose(stored))
    for box in (None, Box(10, 20, 100, 70)):
        photo, twin = read_photo(data, 48, box), read_photo(upright, 48, box)
        assert (photo.size, photo.box) == (twin.size, twin.box)
        assert difference(photo.pixels, twin.pixels) < 4


def test_a_turned_heic_is_turned_once(scene):
    heic, file = pillow_heif.from_pillow(scene()), io.BytesIO()
    heic.info["exif"] = tagged(6).tobytes()
    heic.save(file, quality=95)  # the turn is now in both the container and EXIF, as phones have it
    assert difference(read_photo(file.getvalue(), 500).pixels, scene().transpose(Image.Transpose.ROTATE_270)) < 3


def test_damaged_exif_does_not_hide_the_photo(scene):
    assert read_photo(saved(scene(), "JPEG", exif=b"Exif\0\0nonsense"), 500).size == (96, 64)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_not_clipped(scene, format):
    grey = np.asarray(scene().convert("L"))
    data = saved(Image.fromarray(grey.astype(np.uint16) * 257), format)
    assert np.array_equal(read_photo(data, 500).pixels, np.dstack([grey] * 3))


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0}), ("I;16", {})])
def test_transparency_is_laid_on_white(mode, options):
    logo = Image.new(mode, (4, 2))
    logo.putpixel((0, 0), {"RGBA": (0, 0, 0, 255), "LA": (0, 255), "P": 1, "I;16": 1}[mode])
    if mode == "P":
        logo.putpalette([0] * 6)
    pixels = read_photo(saved(logo, "PNG", **({"transparency": 0} if mode == "I;16" else options)), 500).pixels
    assert (pixels[0, 0] == 0).all() and (pixels.reshape(-1, 3)[1:] == 255).all()


def test_a_colour_profile_is_applied_unless_it_is_srgb_or_damaged(scene):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = red_and_blue_swapped()
    plain = np.asarray(scene())
    assert difference(read_photo(saved(scene(), "PNG", icc_profile=swapped), 500).pixels, plain[..., ::-1]) < 1
    for profile in (srgb, b"damaged"):
        assert np.array_equal(read_photo(saved(scene(), "PNG", icc_profile=profile), 500).pixels, plain)


@pytest.mark.parametrize(("name", "size"), [("a.png", (1203, 801)), ("a.jpg", (190, 120)), ("a.jpg", (1203, 801))])
def test_a_path_its_bytes_its_image_and_its_array_agree(scene, tmp_path, name, size):
    path = tmp_path / name
    scene(*size).save(path, quality=95)
    expected = read_photo(path, 140).pixels
    with Image.open(path) as image:
        for same in (str(path), path.read_bytes(), image):
            assert np.array_equal(read_photo(same, 140).pixels, expected)
        array = np.asarray(image)
    assert array.shape[1::-1] == size  # the caller's image was not shrunk
    reduced_by_decoder = name == "a.jpg" and size[0] > 280
    assert difference(read_photo(array, 140).pixels, expected) <= (2 if reduced_by_decoder else 0)


def test_arrays_of_other_types_match_bytes(scene):
    plain = np.asarray(scene())
    for array in (plain / 255, plain.astype(np.float32), plain.astype(int), plain.astype(">u2") * 257, plain.copy("F")):
        assert np.array_equal(read_photo(array, 500).pixels, plain)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((3, 20, 30)), "shape"),
        (np.zeros((0, 5, 3)), "no pixels"),
        (np.full((5, 5), -2.1), "white is unknown"),
        (np.full((5, 5), np.nan), "white is unknown"),
    ],
)
def test_an_ambiguous_array_is_refused(array, cause):
    with pytest.raises(PhotoError, match=cause):
        read_photo(array, 500)


def test_fine_stripes_average_out():
    stripes = np.tile(np.array([0, 255], np.uint8), (900, 650))
    assert np.abs(read_photo(stripes, 100).pixels - 127.5).max() < 2


def test_a_spot_maps_back_to_within_a_reduced_pixel():
    rng = np.random.default_rng(0)
    for _ in range(10):
        width, height = rng.integers(500, 900, 2)
        x, y = width - 60, height - 50
        array = np.zeros((height, width), np.uint8)
        array[y - 16 : y + 16, x - 16 : x + 16] = 255
        photo = read_photo(saved(Image.fromarray(array), "JPEG", quality=98), 60)
        weights = photo.pixels[..., 0].ravel()
        centre = np.average(np.indices(photo.pixels.shape[:2])[::-1].reshape(2, -1).T + 0.5, axis=0, weights=weights)
        assert np.abs(photo.to_original(centre) - (x, y)).max() < max(width, height) / 60


def test_a_box_is_cut_at_full_resolution_and_clipped(scene):
    data = saved(scene(1600, 1200), "JPEG")
    photo = read_photo(data, 200, Box(1500, -30, 1700, 80))
    assert (photo.box, photo.size) == (Box(1500, 0, 1600, 80), (1600, 1200))
    assert np.array_equal(photo.pixels, np.asarray(Image.open(io.BytesIO(data)))[:80, 1500:])
    with pytest.raises(PhotoError, match="1600 × 1200"):
        read_photo(data, 200, Box(1600, 0, 1700, 80))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "JXL", "TIFF", "GIF", "BMP"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_or_scrambled_file_gives_a_one_line_cause_and_never_a_crash(scene, format):
    data = saved(scene(), format)
    with pytest.raises(PhotoError, match="ends early" if format in ("JPEG", "PNG", "BMP") else "."):
        read_photo(data[: len(data) * 3 // 4], 500)
    rng = np.random.default_rng(1)
    for _ in range(20):
        scrambled = np.frombuffer(data, np.uint8).copy()
        scrambled[rng.integers(0, len(data), 3)] = rng.integers(0, 256, 3)
        try:
            assert read_photo(scrambled.tobytes(), 50).pixels.shape[2] == 3
        except PhotoError as error:
            assert "\n" not in str(error)


def test_what_is_not_a_photo_is_refused_with_its_cause(scene, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "script.jpg").write_bytes(saved(scene(), "EPS"))
    (tmp_path / "a.NEF").write_bytes(saved(scene(), "TIFF"))
    (tmp_path / "dng.tif").write_bytes(saved(scene(), "TIFF", tiffinfo={254: 1}))
    os.mkfifo(tmp_path / "pipe.jpg")
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    causes = {
        "empty.jpg": "empty",
        "script.jpg": "not a JPEG",
        "a.NEF": "not a raw file",
        "dng.tif": "not a raw file",
        "pipe.jpg": "not an ordinary file",
        "huge.jpg": "the limit is",
        "missing.jpg": "no such file",
        "": "folder",
    }
    for name, cause in causes.items():
        with pytest.raises(PhotoError, match=cause):
            read_photo(tmp_path / name, 500)


def test_too_many_pixels_are_refused_from_the_header():
    with pytest.raises(PhotoError, match="30000 × 30000"):
        read_photo(png_header(30_000, 30_000), 500)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_pillows_own_pixel_limit_neither_applies_nor_changes(scene, monkeypatch, format):
    data = saved(scene(801, 601), format, speed=10)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20_000)
    with warnings.catch_warnings(action="error"):
        assert read_photo(data, 100).size == (801, 601)
        assert read_photo(data, 100, Box(0, 0, 800, 500)).pixels.shape == (63, 100, 3)
    assert Image.MAX_IMAGE_PIXELS == 20_000


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_threads_may_share_one_unloaded_image(scene, format):
    data = saved(scene(640, 480), format)
    image = Image.open(io.BytesIO(data))
    with ThreadPoolExecutor(4) as pool:
        photos = list(pool.map(read_photo, [image] * 8, [100] * 8))
    assert all(np.array_equal(photo.pixels, read_photo(data, 100).pixels) for photo in photos)


def test_an_encoded_copy_has_the_pixels_and_no_metadata(scene):
    pixels = read_photo(saved(scene(), "JPEG", exif=tagged(1), comment=b"private"), 500).pixels
    copy = Image.open(io.BytesIO(encode_jpeg(pixels)))
    assert [segment for segment, _ in copy.applist] == ["APP0"]
    assert difference(copy, pixels) < 3
