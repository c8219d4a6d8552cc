"""Writes the inputs that fuzzing starts from into a folder. The first byte names the parser."""

import io
import struct
import sys
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image

TABLE = 'Title,,\n\na,"b ""x""",label\n"1,234.5",TRUE,caf\u00e9\r\n-2e3,?,="007"\n'
EXPERIMENT = """vary.seeds.count=[1, "all"]
share = [0, 0.5]  # a comment
guide = {name = 'nc', "a b" = \"\"\"x\\n\"\"\"}
[vary]
"generator.step" = [1.5, inf]
[[arms]]
name = "a"
guide.name = "kmnc"
[[measure]]
name = "nc"
"""


def npy(array: np.ndarray) -> bytes:
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def tar(form: int) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        member = tarfile.TarInfo("folder/" + "n" * 98)
        member.size = 2
        archive.addfile(member, io.BytesIO(b"ab"))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.LNKTYPE, member.name
        if form != tarfile.USTAR_FORMAT:
            archive.addfile(link)
    packed = out.getvalue().rstrip(b"\0")
    return packed + bytes(512 + -len(packed) % 512)


def exif(endian: str) -> bytes:
    block = Image.Exif()
    block.endian = endian
    block[0x010F], block[0x0112] = "maker", 6
    return block.tobytes()


def picture(mode: str, form: str) -> bytes:
    out = io.BytesIO()
    Image.radial_gradient("L").resize((5, 3)).convert(mode).save(out, form)
    return out.getvalue()


def run_length_bmp() -> bytes:
    header = struct.pack("<IiiHHI12xII", 40, 5, 2, 1, 8, 1, 2, 0)
    runs = bytes([2, 1, 0, 3, 0, 1, 0, 0, 0, 0, 0, 2, 1, 0, 4, 1, 0, 1])
    return b"BM" + struct.pack("<8xI", 62) + header + bytes(range(8)) + runs


def main(folder: Path) -> None:
    cube = np.arange(12).reshape(2, 3, 2)
    seeds = {
        "c": [
            TABLE.encode(),
            TABLE.encode("utf-16"),
            b"sep=;\n0;1 000,5\n1.000;\xe9\n",
            b"0,1,2,3\n1,2,3,4",
        ],
        "a": [npy(cube.astype(kind).T) for kind in ["u1", ">i4", "f2", "f8", "?", "U2", "S2"]]
        + [b"\0\0\x08\x02" + struct.pack(">II", 2, 3) + b"abcdef"],
        "b": [bytes(3073)],
        "e": [exif("<"), exif(">"), b'<x tiff:Orientation="6"/>'],
        "B": [picture(mode, "BMP") for mode in ["1", "L", "RGB", "RGBA"]] + [run_length_bmp()],
        "P": [picture(mode, "PPM")[1:] for mode in ["1", "I;16", "RGB"]] + [b"2 # a\n2 1 9 0 9"],
        "T": [picture(mode, "TIFF") for mode in ["1", "P", "I;16", "RGBA", "CMYK", "YCbCr"]],
        "t": [tar(form) for form in [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]],
        "l": ["url::e\u0301\r\npermission::\uff21\n\n".encode()],
        "x": [EXPERIMENT.encode(), b'measure.0={name="nc"}\nmeasure = [{}]'],
        "w": [b"  1 A licence.\n00000010 00 s 03 Big(a) 0 large 1 king_size 0 000 | a gloss\n"],
        "d": [b"1.5h", b"90s", b"9" * 300 + b"m"],
    }
    for parser, inputs in seeds.items():
        for index, content in enumerate(inputs):
            (folder / f"{parser}{index}").write_bytes(parser.encode() + content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
