"""What a result shows, in the sentences that open its report."""

from collections.abc import Iterator

import pandas as pd

from dxreport.breaking import Search, searches
from dxreport.cells import cell
from dxreport.result import Result

# The other studies search for the sake of something else, which then comes first.
ABOUT_FINDINGS = {"differences", "breaking", "outcomes", "fuzzing", "sweep", "comparison"}
MOST_LISTED = 6


def _number(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) or value >= 1000 else f"{value:,.1f}"


def _span(values: "pd.Series[float]") -> str:
    low, high = cell(float(values.min())), cell(float(values.max()))
    return low if low == high else f"{low} to {high}"


def _change(result: Result, search: Search, size: float) -> str:
    if search.norm == "l2":
        return f"an L2 distance of {size:.3g}"
    if search.norm == "l1":
        return f"{size:.0f} changed word{'' if size == 1 else 's'}"
    if result.input_kind == "image":
        return f"{size:.0f} grey level{'' if size == 1 else 's'} in each pixel"
    return f"{size:.3g} times each {'feature' if result.input_kind == 'table' else 'value'}'s scale"


def _fault(result: Result, search: Search) -> str:
    oracle, against = search.settings["oracle.name"], search.settings.get("oracle.against")
    models = result.models_of(int(search.trials.index[0]))
    subject = models[0] if len(models) == 1 else "a model"
    if oracle == "fairness":
        return f"the answer of {subject} depends on a protected feature"
    if oracle == "wrong" or against == "truth":
        return f"{subject} is wrong"
    if oracle == "changed" or against == "seed":
        return f"{subject} changes its answer"
    return "the models disagree"


def _of_search(result: Result, search: Search) -> Iterator[str]:
    trials, distances = search.trials, search.distances
    tried, fault = search.open_seeds.mean(), _fault(result, search)
    mean = f", in the mean of {len(trials)} repetitions" if len(trials) > 1 else ""
    unchanged = f"{fault} on {_number(trials.already_differ.mean())} of the"
    unchanged += f" {_number(trials.seeds.mean())} inputs as they are"
    if tried == 0 and trials.already_differ.any():
        yield f"No search was needed: {unchanged}{mean}."
    else:
        size = search.reach if len(distances) else search.radius
        within = f" within {_change(result, search, size)}" if size else ""
        count = f"{_number(len(distances) / len(trials))} of {_number(tried)} inputs broke"
        if len(distances):
            share = 100 * len(distances) / search.open_seeds.sum()
            yield f"{count} ({share:.3g}%){within}{mean}: {fault}."
        else:
            yield f"{count}{within}{mean}, which is no proof that none can."
        if trials.already_differ.any():
            yield f"Apart from those, {unchanged}."
    if trials.set_aside.any():
        yield f"Set aside, since a model has them wrong: {_number(trials.set_aside.mean())}."
    if trials.blank.any():
        yield f"Blank images, which do not count: {_number(trials.blank.mean())}."


def _of_searches(result: Result) -> Iterator[str]:
    every = searches(result)
    if len(every) > 1:
        broken = pd.Series([len(one.distances) / len(one.trials) for one in every])
        tried = pd.Series([one.open_seeds.mean() for one in every])
        yield (
            f"Each of {len(every)} searches broke {_span(broken)} of its {_span(tried)} inputs"
            + (f"; none more than {every[broken.argmax()].name}." if broken.any() else ".")
        )
    for search in every if len(every) <= MOST_LISTED else []:
        text = " ".join(_of_search(result, search))
        yield text if len(every) == 1 else f"{search.name}: {text}"


def _counted(verdicts: "pd.Series[str]") -> str:
    return ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.value_counts().items())


def _of_claims(result: Result) -> Iterator[str]:
    claims = result.tables.get("claims", pd.DataFrame({"claim": []}))
    for text, rows in list(claims.groupby("claim", sort=False))[:MOST_LISTED]:
        if rows.verdict.nunique() > 1:
            yield f'The claim "{text}" was tested {len(rows)} times ({_counted(rows.verdict)}).'
        else:
            verdict = rows.verdict.iloc[0]
            verb = "" if verdict.startswith(("holds", "does not hold")) else "is "
            yield f'The claim "{text}" {verb}{verdict}.'


def _of_published(result: Result) -> Iterator[str]:
    for table in result.study:
        verdicts = table.frame.get("verdict", pd.Series(dtype=str))
        if table.compared and verdicts.any():
            counts = _counted(verdicts[verdicts != ""])
            yield f"Against the published values of {table.compared} ({counts})."


def _of_first_table(result: Result) -> Iterator[str]:
    """Its verdicts, or the column that the study is about, or else its last ones of numbers."""
    table = result.study[0]
    title = table.title.partition(": ")[0]
    if "verdict" in table.frame and not table.compared:
        yield f"{title} ({_counted(table.frame.verdict)})."
        return
    numbers = table.frame.select_dtypes("number").dropna(axis=1, how="all")
    names = [
        name
        for name in numbers.columns
        if name not in table.keys
        and not name.startswith("published")
        and not name.endswith(("_min", "_max", "_low", "_high"))
    ]
    shown = [table.compared] if table.compared in names else names[-MOST_LISTED:]
    if shown:
        yield f"{title}: {', '.join(f'{name} {_span(numbers[name])}' for name in shown)}."


def answer(result: Result) -> list[str]:
    """The study's own answer, where it gives one."""
    if "answer" in result.tables:
        return list(result.tables["answer"].sentence)
    found, claims = list(_of_searches(result)), list(_of_claims(result))
    published = list(_of_published(result))
    if found and result.settings["study"]["name"] in ABOUT_FINDINGS:
        return published + found + claims
    return published + claims + list(_of_first_table(result)) + found
