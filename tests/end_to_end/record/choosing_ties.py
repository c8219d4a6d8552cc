"""Ties the numbers in the tables of docs/choosing.md to their cells, but not those of its prose."""

from summary_ties import COVERAGE

BOTH = "better than both controls"


def tables_of(text):
    """Keeps the lines of the tables of results, and the line numbers."""
    start, end = text.index("\n## Ordering"), text.index("\n## Did `risk`")
    kept = [line if line.startswith("|") else "" for line in text[start:end].split("\n")]
    return "\n" * text.count("\n", 0, start) + "\n".join(kept)


def joined(parts, separator):
    """Makes one tie of several that follow each other."""
    return separator.join(part[0] for part in parts), *(n for part in parts for n in part[1:])


def estimate(row, column):
    return "# ± #", row[column], row.half_width(column)


def best_of(rows, column, name):
    row = rows.best(column)
    return joined([estimate(row, column), (f"`{row.text(name).split()[0]}`",)], " ")


def line(*parts):
    return joined([(part,) if isinstance(part, str) else part for part in parts], " | ")


def block(label, lines):
    """The rows that share a label, which only the first of them has."""
    phrase, *numbers = joined(lines, " | | | ")
    return f"| {label} | {phrase} |", *numbers


def ordering(record):
    title = "APFD: how early each order puts the mispredicted seeds."
    models = [("mnist", "lenet5"), ("cifar10", "resnet20"), ("resnet", "resnet18")]
    models += [("resnet", "resnet50"), ("vit", "vit"), ("sst2", "distilbert")]
    tables = [
        record.entry("prioritisation", f"{data}_prioritisation").table(title).where(model=model)
        for data, model in models
    ]
    tables[2:5] = [table.where(labels="given") for table in tables[2:5]]
    for pool, further in [
        ("natural", ["dsc surprise", None]),
        ("shifted", []),
        ("redundant", [None]),
        ("uncertain", ["dsc surprise"]),
        ("confident", ["dsc surprise"]),
    ]:
        lines = []
        for order in ["deepgini", "risk cam", *further]:
            rows = [
                t.where(pool=pool, order=order or f"({COVERAGE}) (?!surprise).*") for t in tables
            ]
            if order:
                lines.append(line(f"`{order}`", *(estimate(row, "apfd") for row in rows)))
            else:
                lines.append(line("best coverage", *(best_of(r, "apfd", "order") for r in rows)))
        yield block(pool, lines)


def judging(record):
    def rows_of(data, model, against):
        rows = record.entry("adequacy", f"{data}_adequacy").table("Spearman")
        rows = rows.where(arm="natural") if data == "mnist" else rows
        return rows.where(model=model, against=against)

    for suites, further in [
        ("random", ["dsc summed", "doubt buckets"]),
        ("redundant", ["distinct_inputs"]),
        ("skewed", []),
        ("shifted", []),
    ]:
        small = "class_pairs" if suites == "shifted" else "fault_clusters"
        models = [("mnist", "lenet5", small), ("cifar10", "resnet20", small)]
        models += [("resnet", f"resnet{depth}", "class_pairs") for depth in [18, 50]]
        models += [("vit", "vit", "class_pairs"), ("sst2", "distilbert", "errors")]
        tables = [rows_of(*model).where(suites=suites) for model in models]
        lines = [
            line(f"`{measure}`", *(estimate(t.where(measure=measure), "rho") for t in tables))
            for measure in ["doubt", "risk", *further]
        ]
        best = (best_of(t.where(measure=COVERAGE), "rho", "measure") for t in tables)
        yield block(suites, [*lines, line("best coverage", *best)])


def guiding(record):
    def gain(seeds, faults):
        """A star marks a gain that is shown over both no guide and the placebo."""
        stars = ["\\*" if row.text("shown") == BOTH else "" for row in [seeds, faults]]
        phrase, *numbers = estimate(seeds, "over_no_guide")
        return "{}{} (#{})".format(phrase, *stars), *numbers, faults["over_no_guide"]

    for label, data, arm, equal in [
        ("DeepXplore, LeNets", "mnist", "deepxplore score", "passes"),
        ("The margin, LeNets", "mnist", "deepxplore margin", "passes"),
        ("The margin, LeNets, equal steps", "mnist", "deepxplore margin", "steps"),
        ("DLFuzz, LeNet-5", "mnist", "dlfuzz", "passes"),
        ("DeepHunter, LeNet-5", "mnist", "deephunter", "passes"),
        ("DeepXplore, ResNets", "cifar10", "deepxplore score", "passes"),
        ("The margin, ResNets", "cifar10", "deepxplore margin", "passes"),
        ("The margin, ResNets, equal steps", "cifar10", "deepxplore margin", "steps"),
        ("DLFuzz, ResNet-20", "cifar10", "dlfuzz", "passes"),
        ("DeepHunter, ResNet-20", "cifar10", "deephunter", "passes"),
        ("DLFuzz, MobileNetV3", "mobilenet", "dlfuzz", "passes"),
        ("DLFuzz, DistilBERT", "sst2", "dlfuzz", "passes"),
    ]:
        rows = record.entry("guidance", f"{data}_guidance").table("Seeds broken and kinds")
        rows = rows.where(arm=arm, equal=f"{equal}.*")
        seeds, faults = rows.where(outcome="seeds_broken"), rows.where(outcome="faults")
        best = seeds.where(guide=COVERAGE).best("over_no_guide").text("guide")
        # DeepHunter has no placebo but those that queue as one guide does.
        guides = (
            ["doubt", "risk", best] if arm == "deephunter" else ["placebo", "doubt", "risk", best]
        )
        gains = [gain(seeds.where(guide=guide), faults.where(guide=guide)) for guide in guides]
        alone = "# (#)" + " |" * (arm == "deephunter"), rows.where(guide="none")["found"]
        yield joined([line(f"| {label}", alone, *gains), (f"`{best}` |",)], " ")


def retraining(record):
    rows = record.entry("selection", "mnist_selection").table("Accuracy in percent")
    for pool in ["Natural", "Shifted"]:
        own = rows.where(pool=pool.lower())
        orders = ["risk cam", "deepgini", "dsc surprise", "nc cam"]
        gains = (estimate(own.where(order=order), "over_random") for order in orders)
        yield line(f"| {pool}", ("#%", own.where(order="random")["accuracy"]), *gains)

    rows = record.entry("transfer", "mnist_transfer").table("Each arm's findings")
    arms = {"DeepHunter with `kmnc`": "deephunter", "DeepHunter with `nc`": "deephunter nc"}
    arms["PGD"] = "pgd"
    for label, added in arms.items():
        gains = (estimate(rows.where(added=added, tested_on=arm), "gain") for arm in arms.values())
        yield line(f"| {label}", *gains)


SECTIONS = [ordering, judging, guiding, retraining]
