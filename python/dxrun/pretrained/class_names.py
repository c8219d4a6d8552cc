"""ImageNet's class names, one a line, from the config.json of a model of Hugging Face's."""

import json
from collections.abc import Sequence
from pathlib import Path

# Each shares its first synonym with another class, so it is named as torchvision names it.
AMBIGUOUS = {134: "crane bird", 639: "maillot tank suit"}


def export(files: Sequence[Path], target: Path) -> None:
    synonyms = json.loads(files[0].read_bytes())["id2label"]
    names = (AMBIGUOUS.get(i, synonyms[str(i)].split(",")[0]) for i in range(len(synonyms)))
    target.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
