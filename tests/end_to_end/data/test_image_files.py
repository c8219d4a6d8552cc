"""What dxrun reads from image files, against Pillow."""

import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from splits import noise, read, refusal, save

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def as_pillow_reads(path, channels=3):
    with Image.open(path) as image:
        return np.atleast_3d(ImageOps.exif_transpose(image).convert(MODES[channels]))


def png_bytes(width, height, depth, colour, rows, interlaced=False):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def bmp_bytes(bits, compression, table, data, height=9):
    """`table` is the palette, or the masks of the colours."""
    colours = len(table) // 4 if bits <= 8 else 0
    header = struct.pack("<IiiHHI12xII", 40, 14, height, 1, bits, compression, colours, 0)
    return b"BM" + struct.pack("<8xI", 54 + len(table)) + header + table + data


def tiled_tiff_bytes(image):
    """In one tile of 16x16 for each colour, with 16 bits and the high byte first."""
    planes = np.zeros((3, 16, 16), ">u2")
    planes[:, :9, :14] = image.transpose(2, 0, 1)
    places = struct.pack(">6I", 8, 520, 1032, 512, 512, 512)
    short = {256: 14, 257: 9, 258: 16, 259: 1, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    tags = [struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in short.items()]
    tags += [struct.pack(">HHII", 324, 4, 3, 1544), struct.pack(">HHII", 325, 4, 3, 1556)]
    directory = struct.pack(">H", len(tags)) + b"".join(tags) + bytes(4)
    return b"MM\0*" + struct.pack(">I", 1568) + planes.tobytes() + places + directory


def save_other_formats(shell, rgba):
    rgb = rgba.convert("RGB")
    for mode in ["1", "L", "P", "RGB", "RGBA"]:
        save(shell, f"in/{mode}.bmp", rgb.quantize(13) if mode == "P" else rgba.convert(mode))
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]:
        image = rgb.quantize(13) if mode == "P" else rgba.convert(mode)
        save(shell, f"in/{mode}.tif", image)
        save(shell, f"in/{mode}-strips.TIFF", image, compression="tiff_lzw", strip_size=32)
    save(shell, "in/fax.tif", rgb.convert("1"), compression="group4")
    save(shell, "in/jpeg.tif", rgb, compression="jpeg")
    save(shell, "in/chroma.tif", rgb.convert("YCbCr"), compression="jpeg")
    save(shell, "in/pages.tif", rgb, save_all=True, append_images=[rgb.rotate(90)])
    for mode, extension in [("1", "pbm"), ("L", "pgm"), ("RGB", "ppm")]:
        save(shell, f"in/a.{extension}", rgb.convert(mode))
    save(shell, "in/lossy.webp", rgb)
    save(shell, "in/alpha.webp", rgba)
    save(shell, "in/lossless.webp", rgba, lossless=True)
    save(shell, "in/frames.webp", rgb, save_all=True, append_images=[rgb.rotate(90)])

    def as_text(values, gap=" "):
        return gap.join(map(str, values.ravel())).encode()

    palette, words = noise(4, 4, 4).tobytes(), noise(channels=2).tobytes()
    by_hand = {
        "555.bmp": bmp_bytes(16, 0, b"", words),
        "565-down.bmp": bmp_bytes(16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), words, -9),
        "4.bmp": bmp_bytes(4, 0, palette, words[:72]),
        "runs8.bmp": bmp_bytes(8, 1, palette, bytes([9, 2, 0, 3, 5, 6, 7, 0, 0, 0]) * 9),
        "runs4.bmp": bmp_bytes(4, 2, palette, bytes([9, 0x2A, 0, 4, 0x56, 0x78, 0, 0]) * 9),
        "text.pbm": b"P1 14 9\n" + as_text(noise(channels=1) % 2, ""),
        "text.ppm": b"P3\n# a comment\n14 9\n100\n" + as_text(noise() % 101) + b"\n",
        "12-bits.ppm": b"P6 14 9 4095\n" + (noise() * np.uint16(16)).astype(">u2").tobytes(),
    }
    for name, content in by_hand.items():
        (shell.folder / "in" / name).write_bytes(content)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_kind_of_image_has_the_pixels_that_pillow_gives(shell, channels):
    rgba = Image.fromarray(noise(channels=4))
    rgb = rgba.convert("RGB")
    for mode in ["1", "L", "LA", "RGB", "RGBA"]:
        save(shell, f"in/{mode}.png", rgba.convert(mode))
    save(shell, "in/palette.PNG", rgb.quantize(13))
    save(shell, "in/palette-alpha.png", rgb.quantize(200), transparency=3)
    save(shell, "in/grey.JPG", rgb.convert("L"))
    save(shell, "in/progressive.jpeg", rgb, progressive=True)
    save(shell, "in/really-png.jpg", rgb, format="PNG")
    save(shell, "in/cmyk.jpg", Image.frombytes("CMYK", rgba.size, rgba.tobytes()))
    deep = np.random.default_rng(1).integers(0, 65536, (9, 14, 3)).astype(">u2")
    (shell.folder / "in/deep.png").write_bytes(png_bytes(14, 9, 16, 2, deep))
    adam7 = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in adam7 for row in noise()[y::down, x::across]]
    (shell.folder / "in/interlaced.png").write_bytes(png_bytes(14, 9, 8, 2, rows, interlaced=True))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        stored = noise(14, 9) if orientation >= 5 else noise()
        save(shell, f"in/turned{orientation}.jpg", stored, exif=exif)
        save(shell, f"in/turned{orientation}.png", stored, exif=exif)
        xmp = f'<rdf:Description tiff:Orientation="{orientation}"/>'
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", xmp)
        save(shell, f"in/turned{orientation}.webp", stored, exif=exif)
        save(shell, f"in/turned{orientation}.tif", stored, exif=exif, compression="tiff_lzw")
        save(shell, f"in/xmp{orientation}.jpg", stored, xmp=xmp.encode())
        save(shell, f"in/xmp{orientation}.webp", stored, xmp=xmp.encode())
        save(shell, f"in/xmp{orientation}.png", stored, pnginfo=text)
    exif[0x0112] = 1
    save(shell, "in/exif-before-xmp.jpg", noise(), exif=exif, xmp=xmp.encode())
    save_other_formats(shell, rgba)
    paths = sorted((shell.folder / "in").iterdir())
    for clutter in [
        "Thumbs.db",
        ".DS_Store",
        "._L.png",
        "notes.txt",
        ".cache/a.png",
        "__MACOSX/a.png",
    ]:
        shell.write(f"in/{clutter}", "not an image")

    images, _ = read(shell, 'images = "in"', (9, 14, channels))
    for path, image in zip(paths, images, strict=True):
        assert np.array_equal(image, as_pillow_reads(path, channels)), path.name


def test_sixteen_bits_of_grey_are_scaled_and_not_clipped(shell):
    grey = noise(channels=1)
    for extension in ["png", "pgm", "tif"]:
        save(shell, f"in/a.{extension}", grey[..., 0].astype(np.uint16) * 257)
    assert np.array_equal(read(shell, 'images = "in"', (9, 14, 1))[0], [grey] * 3)


@pytest.mark.parametrize("name", ["a.png", "a.ppm", "a.tif"])
def test_twelve_bits_in_sixteen_are_refused_until_white_is_given(shell, name):
    deep = (noise() * np.uint16(16)).astype(">u2")
    contents = {
        "a.png": png_bytes(14, 9, 16, 2, deep),
        "a.ppm": b"P6 14 9 65535\n" + deep.tobytes(),
        "a.tif": tiled_tiff_bytes(deep),
    }
    shell.write(f"in/{name}", "").write_bytes(contents[name])
    assert f"hold no value above {deep.max()}" in refusal(shell, 'images = "in"')
    assert np.array_equal(read(shell, 'images = "in"\nwhite = 4080')[0][0], noise())
    assert "above white" in refusal(shell, 'images = "in"\nwhite = 255')


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize(("resize", "channels"), [("'stretch'", 3), (27, 3), (27, 4)])
def test_resizing_is_within_one_grey_level_of_pillow(shell, name, resize, channels):
    sizes = [(27, 40), (200, 131), (61, 300), (5, 7), (1, 1), (48, 48), (54, 90), (24, 20)]
    sources = [noise(*size, channels) for size in sizes]
    for index, source in enumerate(sources):
        save(shell, f"in/{index}.png", source)
    images, _ = read(
        shell, 'images = "in"', (24, 20, channels), f'resize = {resize}\nfilter = "{name}"'
    )
    for source, image in zip(sources, images, strict=True):
        size = (
            [int(27 * n / min(source.shape[:2])) for n in source.shape[:2]]
            if resize == 27
            else (24, 20)
        )
        whole = np.array(Image.fromarray(source).resize(size[::-1], Image.Resampling[name.upper()]))
        top, left = round((size[0] - 24) / 2), round((size[1] - 20) / 2)
        assert np.abs(whole[top : top + 24, left : left + 20].astype(int) - image).max() <= 1


def test_another_size_is_refused_until_resizing_is_asked_for(shell):
    save(shell, "in/big.png", noise(20, 30))
    assert "big.png is 20x30, but the input is 9x14; in [input], set resize" in refusal(
        shell, 'images = "in"'
    )
    images, _ = read(shell, 'images = "in"', options='crop = "centre"')
    assert np.array_equal(images[0], noise(20, 30)[6:15, 8:22])


def test_a_fault_of_many_files_is_said_once_with_their_count(shell):
    for index in range(30):
        save(shell, f"in/{index:02}.png", noise(10 + index, 5))
    (line,) = refusal(shell, 'images = "in"').splitlines()
    assert "00.png is 10x5" in line
    assert "30 files have this fault, among them 01.png" in line


def test_each_damaged_image_is_named_before_any_work(shell):
    jpeg = save(shell, "in/sound.jpg", noise(90, 140)).read_bytes()
    png = save(shell, "in/sound.png", noise(90, 140)).read_bytes()
    damaged = {
        "cut.jpg": (jpeg[:-300], "is cut off"),
        "hole.jpg": (jpeg[:1000] + jpeg[4000:], "is damaged"),
        "cut.png": (png[:-300], "is cut off"),
        "flipped.png": (png[:500] + bytes([png[500] ^ 1]) + png[501:], "is damaged"),
        "short.png": (png_bytes(14, 9, 8, 2, noise()[:5]), "is damaged"),
        "huge.png": (png_bytes(60000, 60000, 8, 2, noise()), "is 60000x60000, beyond the limit"),
        "empty.png": (b"", "is empty"),
        "other.gif": (b"GIF89a", "is no PNG, JPEG, BMP, PPM, PGM, TIFF or WebP file"),
    }
    for extension in ["bmp", "ppm", "tif", "webp"]:
        whole = save(shell, f"in/sound.{extension}", noise(90, 140)).read_bytes()
        damaged[f"cut.{extension}"] = (whole[:-300], "is cut off")
    floats = save(shell, "in/floats.tif", noise()[..., 0].astype("f4")).read_bytes()
    damaged["floats.tif"] = (floats, "is not a grey or colour TIFF")
    for name, (content, _) in damaged.items():
        (shell.folder / "in" / name).write_bytes(content)
    os.mkfifo(shell.folder / "in/pipe.png")
    (shell.folder / "in/link.png").symlink_to("gone")
    said = refusal(shell, 'images = "in"', options='resize = "stretch"')
    for name, (_, message) in damaged.items():
        assert f"{name} {message}" in said
    assert "pipe.png is a pipe" in said
    assert "link.png: No such file" in said
    assert "sound" not in said
