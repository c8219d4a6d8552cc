"""Exports what `dxrun fetch` has downloaded, by the recipe that the catalogue names."""

import importlib.util
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from dxrun.pretrained import cifar_resnet, class_names, convolutional, text_classifier, vit
from dxrun.worker.classes import ContractError

# Each takes the downloads in the catalogue's order, and the path of the first export.
RECIPES: dict[str, Callable[[Sequence[Path], Path], None]] = {
    "cifar-resnet": cifar_resnet.export,
    "class-names": class_names.export,
    "mobilenetv3-small": convolutional.export_mobilenet,
    "resnet": convolutional.export_resnet,
    "text-classifier": text_classifier.export,
    "vgg": convolutional.export_vgg,
    "vit": vit.export,
}
# The other recipes need only NumPy.
PACKAGES_OF_EXTRA = {"text-classifier": ["torch", "transformers"]}


def check(recipe: str, collection: str) -> None:
    if recipe not in RECIPES:
        raise ContractError(f'{collection} has the recipe "{recipe}", not {", ".join(RECIPES)}')
    needed = PACKAGES_OF_EXTRA.get(recipe, [])
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise ContractError(
            f"{collection} needs the extra `models`, since {sys.executable} lacks "
            f"{' and '.join(missing)}. {_remedy(collection)}"
        )


def _remedy(collection: str) -> str:
    script = Path(__file__).parents[3] / "scripts/environment"
    if not script.exists():
        return "Run `pip install 'dxrun[models]'`, or set DXRUN_PYTHON to a Python that has it"
    # A clone's own environment is shared with other clones, so nothing is installed there.
    python = f"$({shlex.quote(str(script))} environment-test.yml)/bin/python"
    return f"The tests' environment has it: `DXRUN_PYTHON={python} dxrun fetch {collection}`"


def export(recipe: str, files: Sequence[Path], target: Path) -> None:
    """The target's folder appears whole or not at all."""
    folder = target.parent
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as outer:
        (pending := Path(outer, folder.name)).mkdir()
        RECIPES[recipe](files, pending / target.name)
        shutil.rmtree(folder, ignore_errors=True)  # It may be there with a file missing.
        pending.rename(folder)
