"""Two texts, with the words in which they differ marked."""

import re
from difflib import SequenceMatcher

CONTEXT = 30  # words that are shown on either side of a change
MOST_EXACT = 2000  # words; the time of an exact match may grow with their square

Marked = list[tuple[str, bool]]  # runs of a text, and whether each has changed


def _words(text: str) -> list[str]:
    """Each with the spaces behind it. Spaces are those of src/input/texts.cpp."""
    return re.findall(r"\S+\s*|\s+", text, re.ASCII)


def _shortened(words: list[str]) -> str:
    if len(words) > 2 * CONTEXT:
        words = [*words[:CONTEXT], f"[{len(words) - 2 * CONTEXT} more words] ", *words[-CONTEXT:]]
    return "".join(words)


def marked(seed: str, found: str) -> tuple[Marked, Marked]:
    words = _words(seed), _words(found)
    before, after = ([word.rstrip(" \t\n\r\f\v") for word in own] for own in words)
    runs: tuple[Marked, Marked] = [], []
    for kind, *ends in SequenceMatcher(None, before, after, len(before) > MOST_EXACT).get_opcodes():
        for side in (0, 1):
            run = _shortened(words[side][ends[2 * side] : ends[2 * side + 1]])
            text = run if kind == "equal" else run.rstrip()
            runs[side].extend(
                part for part in [(text, kind != "equal"), (run[len(text) :], False)] if part[0]
            )
    return runs
