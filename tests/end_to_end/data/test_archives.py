"""What dxrun reads from archives of images."""

import io
import tarfile

import h5py
import numpy as np
import pytest
from splits import noise, read, refusal, save


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_an_archive_reads_as_its_folder(shell, form):
    names = ["cat/" + "x" * 95 + ".png", "cat/z.png", "dog/a.png"]
    for index, name in enumerate(names):
        save(shell, f"in/{name}", noise(rng_seed=index))
    (shell.folder / "in/dog/b.png").hardlink_to(shell.folder / "in/dog/a.png")
    with tarfile.open(shell.folder / "in.tar.gz", "w:gz", format=form) as archive:
        archive.add(shell.folder / "in", "./wrapper")
    images, labels = read(shell, 'images = "in.tar.gz"', classes=2)
    assert np.array_equal(images, [noise(rng_seed=i) for i in [0, 1, 2, 2]])
    assert labels == [0, 0, 1, 1]


def packed(shell, names, form=tarfile.PAX_FORMAT, **fields):
    """An archive with an image under each name, whose headers have these fields."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for index, name in enumerate(names):
            content = save(shell, "a.png", noise(rng_seed=index)).read_bytes()
            member = tarfile.TarInfo(name)
            for key, value in ({"size": len(content)} | fields).items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_names_in_an_archive_keep_their_letters_whatever_the_locale(shell, form, locale):
    shell.env["LC_ALL"] = locale
    names = ["cafe\u0301/caf\udce9.png", "\u732b/\u732b.png"]  # the first file's is in Latin-1
    fields = {"uname": "j\u00fcrgen", "pax_headers": {"SCHILY.acl.access": "odd", "other": "1"}}
    (shell.folder / "in.tar").write_bytes(packed(shell, names, form, **fields))
    images, _ = read(shell, 'images = "in.tar"', classes=2)
    assert np.array_equal(images, [noise(rng_seed=i) for i in range(2)])
    with h5py.File(shell.folder / "result.h5") as file:
        assert list(file["classes/name"].asstr()) == ["caf\u00e9", "\u732b"]


def test_an_archive_that_is_not_whole_or_holds_no_plain_files_is_refused(shell):
    two = packed(shell, ["a.png", "b.png"])
    second = two.index(b"b.png")
    sparse = {"GNU.sparse.size": "9999", "GNU.sparse.map": "0,10"}
    for content, message in [
        (two[:300], "is cut off"),
        (two[:600], "is cut off"),
        (two[:second], "is cut off"),
        (two[: second + 100], "is cut off"),
        (two.replace(b"a.png", b"c.png"), "damaged"),
        (two.replace(b"b.png", b"c.png"), "damaged"),
        (two + two, "damaged"),
        (packed(shell, ["a.png", "\u00e9.png"]).replace(b"15 path", b"99 path"), "damaged"),
        (packed(shell, ["x" * 5000]), "damaged"),
        (packed(shell, ["a.png"], type=tarfile.SYMTYPE, linkname="b", size=0), "is a link"),
        (packed(shell, ["a.png"], type=tarfile.LNKTYPE, linkname="b", size=0), "is a link"),
        (packed(shell, ["a.png"], pax_headers=sparse), "is a sparse file"),
    ]:
        (shell.folder / "in.tar").write_bytes(content)
        assert message in refusal(shell, 'images = "in.tar"')
