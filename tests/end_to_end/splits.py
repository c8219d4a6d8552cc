"""Runs that show what dxrun has read from a split."""

import h5py
import numpy as np
from harness import errors
from PIL import Image

CLASSES = 12


def write_models(shell, width, layers="", classes=CLASSES):
    """Two models that always disagree, so that each seed is stored as a finding."""
    text = ""
    for answer, name in enumerate("ab"):
        with h5py.File(shell.folder / f"{name}.h5", "w") as file:
            file.attrs["layer_names"] = [np.bytes_("out")]
            layer = file.create_group("out")
            layer.attrs["weight_names"] = [np.bytes_("kernel:0"), np.bytes_("bias:0")]
            layer.create_dataset("kernel:0", (width, classes), "f4")
            layer["bias:0"] = np.eye(classes, dtype="f4")[answer]
        text += f'[[models]]\nname = "{name}"\nweights = "{name}.h5"\noutput = "logits"\n'
        text += f'layers = [{layers}{{name = "out", type = "dense", units = {classes}}}]\n'
    return text


def write_experiment(shell, domain):
    shell.write("domain.toml", domain)
    shell.write(
        "x.toml",
        'domain = "./domain.toml"\nrepetitions = 1\ngenerator.name = "none"\n'
        'seeds = {count = "all", order = "file"}\n',
    )


def configure(shell, split, shape=(9, 14, 3), options="", classes=CLASSES):
    height, width, channels = shape
    write_experiment(
        shell,
        f"[input]\nheight = {height}\nwidth = {width}\nchannels = {channels}\n{options}\n"
        f"[splits.test]\n{split}\n"
        + write_models(
            shell, height * width * channels, '{name = "flat", type = "flatten"}, ', classes
        ),
    )


def read(shell, *arguments, **options):
    configure(shell, *arguments, **options)
    result = shell.run("x.toml")
    with h5py.File(result.path) as file:
        return result.inputs, file["seeds/label"][()].tolist()


def refusal(shell, *arguments, **options):
    configure(shell, *arguments, **options)
    return "\n".join(errors(shell("dxrun x.toml", status=2)))


def noise(height=9, width=14, channels=3, rng_seed=0):
    return np.random.default_rng(rng_seed).integers(0, 256, (height, width, channels), np.uint8)


def save(shell, name, image, **options):
    path = shell.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path
