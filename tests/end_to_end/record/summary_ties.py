"""Ties each number of results/README.md to its cells. `ties.py` says what a tie is."""

# The studies count these as coverage, since they read neither labels nor the model's doubt.
COVERAGE = "nc|kmnc|nbc|snac|tknc|tknp|ss|sv|vs|vv|lsc|dsc|mdsc|nearest|nlc|cc|idc"
SCORED = r"\((paper|released)"
HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive"
CONSTRAINTS = ["light", "occl", "blackout"]


def opening(record):
    table = record.entry("deepxplore", "mnist_table").table("Differences").where(mode="released")
    yield "about # of what its code finds is a blank", table["blank"].sum() / table["found"].sum()
    yield from ["1 less its top probability", "joins the two", "the 95% interval"]


def deepxplore_counts(record):
    def entry(settings=""):
        return record.entry("deepxplore", "mnist_table" + settings)

    code = entry().table("Differences").where(mode="released")
    sound = entry().table("Differences").where(mode="sound")
    paper = entry(" --set generator.mode=paper").table("Differences")
    yield "From # digits the code finds #, # and #", code["seeds"].each(), code["found"]
    yield "`paper` finds #, # and #", paper["found"]
    yield "published counts are #, # and #", code["published"]
    yield "a step of # with no scale", code["step"].each()
    yield "Its code takes # on a scale", code["step"].each()
    yield "#, # and # of its findings are all white", code["blank"]
    yield "Only #, # and # are distinct", code["distinct"]

    readings = record.entry("deepxplore", "mnist_table_envelope").table("Each published")
    first, second, third = (readings.where(subject=f"target {i}") for i in range(3))
    yield "first count then ranges from # to #", first["lowest"], first["highest"]
    yield "the third from # to #", third["lowest"], third["highest"]
    yield "second ranges from # to #", second["lowest"], second["highest"]
    yield "reaches the published #", second["published"]
    yield "released models are #, # and #%", entry().sentence("LeNets score #, # and #%")
    yield "paper has #, # and #. So", entry().sentence("the #, # and # of the paper's Table 1")

    unlimited = entry(" --set generator.mode=sound --set constraint.max_shift=none")
    longer = entry(" --set generator.mode=sound --set generator.max_steps=300").table("Differences")
    few = sound.where(target=1)["found"]
    yield "It finds #, # and #, because", sound["found"]
    yield "the # become #", few, unlimited.sentence(", # and ")
    yield "steps they stay #", longer.where(target=1)["found"]
    yield from ["scale from 0 to 1", "more than half of its range", "six times as many steps"]


def deepxplore_claims(record):
    def entry(command):
        return record.entry("deepxplore", command)

    digits, files = entry("mnist_seed_coverage"), entry("any_seed_coverage --set domain=pdf")
    for phrase, one in [("# digits leave # to #%", digits), ("# PDF files # to #%", files)]:
        few = one.claims("a few inputs")
        yield phrase, few.read("Claim", r"count (\d+)").each(), few["Ours"].span()

    overlap = entry("mnist_overlap").claims("share more neurons")
    yield "share # more active neurons than two of different classes, or #", overlap["Ours"]
    yield "The paper has #, and gives no threshold", overlap["Published"].each()
    unreached = entry("mnist_full_coverage").table("Effort").where(outcome="not reached")
    yield "threshold of # it is never reached", unreached["threshold"].each()

    def guidance(effect):
        return entry("mnist_diversity").claims(f"guidance raises {effect} {SCORED}")

    yield "by # (`paper`) or # (`released`)", guidance("the distance from the seed")["Ours"]
    yield "each other, by # or #", -guidance("the distance between findings")["Ours"]
    gain = guidance("coverage")
    yield "By # points in `paper` and # in `released`; # is", gain["Ours"], gain["Published"].each()
    readings = entry("mnist_diversity_envelope").table("Each published").where(quantity="coverage")
    yield "far more, from # to #%", readings["lowest"].min(), readings["highest"].max()

    more = entry("mnist_thresholds").claims
    yield "# and # points more in `paper`", more(r"than (fgsm|random) \(paper")["Ours"]
    yield "# and # fewer in `released`", -more(r"than (fgsm|random) \(released")["Ours"]
    step, weight, other = (entry(f"mnist_sweep_{x}") for x in ["step", "lambda1", "lambda2"])
    for mode in ["paper", "released"]:
        sweeps = step.claims(mode) | weight.claims(mode) | other.claims(mode)
        yield "# of # holds on digits", sweeps.verdicts(HOLDS), sweeps.count()

    retrained = entry("mnist_retrain").claims(f"over adding random {SCORED}")
    claimed = retrained.where(Claim=".*paper.*").read("Claim", r"(\d)-(\d)%")
    yield "gains # to #% of accuracy", claimed
    ends = abs(retrained["Ours"]) + retrained.half_width("Ours")
    yield "within # points of none", ends.max()
    polluted = entry("mnist_pollution")
    yield "reveal #% of mislabelled", polluted.claims(SCORED)["Published"].each()
    plain = polluted.table("Finding the").where(arm="no search", neighbours=100)
    yield "of the class reveal #%", plain["recall"]
    yield from ["until three models disagree", "their three digit", "their three detectors"]
    yield from ["other three domains", "Two digits of one class", "than two of different"]
    yield "on the one model"


def deepxplore_on_other_models(record):
    def entry(command, domain=""):
        return record.entry("deepxplore", command + (domain and f" --set domain={domain}"))

    steering = entry("driving_table", "driving_sim")
    errors = steering.sentence("errors of #, # and #,").span()
    yield "err by # to # (squared) and the mean by #", errors, steering.sentence("the mean has #")
    apps = entry("android_table").table("Differences").where(mode="released")
    yield "Holds for # Android targets of #", apps.count(found=r"\d{3}.*"), apps.count()
    yield "From # apps it finds #, # and #", apps["seeds"].each(), apps["found"]
    yield "adding # to # features", apps["l1"].span()
    sized = "imagenet_nips --set seeds.count=200 --set generator.mode=released"
    photos = entry("imagenet_table", sized).table("Differences")
    yield "From # photographs the code finds #, # and #", photos["seeds"].each(), photos["found"]
    yield "of which #, # and # survive", photos["confirmed"]
    photos = record.entry("own", "imagenet_constraints").table("Differences")
    light, occl, dark = (photos.where(**{"constraint.name": one}) for one in CONSTRAINTS)
    yield "Light breaks # of # photographs", light["found"], light["seeds"]
    yield "rectangle #, and dark patches #.", occl["found"], dark["found"]
    frames = steering.table("Differences")
    yield "light of # frames finds #", frames["seeds"].each(), frames["found"].each()

    def under_constraints(settings=""):
        rows = record.entry("own", "driving_constraints" + settings).table("Differences")
        return (rows.where(**{"constraint.name": name}) for name in ["occl", "light|blackout"])

    one, others = under_constraints()
    yield "rectangle breaks # of # frames", one["found"], one["seeds"]
    yield "light and dark patches #", others["found"].each()
    smaller = " --set oracle.threshold=0.1 --set generator.max_steps=150 --set seeds.count=60"
    one, others = under_constraints(smaller)
    yield "they break #, # and # of #", one["found"], others["found"], one["seeds"]

    def uncovered(domain):
        return entry("any_seed_coverage", domain).claims("a few inputs")["Ours"]

    yield "Android leaves # to #%", uncovered("android").span()
    yield "steering #%", uncovered("driving_sim").each()
    yield "ResNet-50 # and #%", uncovered("imagenet_nips")
    effort = entry("any_full_coverage", "android").table("Effort").where(mode="released")
    yield "It stops at # to #%", effort["coverage"].span()
    short = (
        "imagenet_nips --set neurons.dense=false --set repetitions=3 --set seeds.count=35"
        " --set generator.mode=released --set generator.target=0 --set generator.max_steps=10"
    )
    yield "needed, it stops at #%", entry("any_full_coverage", short).table("Effort")["coverage"]
    first, second = (entry(f"any_sweep_lambda{i}", "android").claims("released") for i in [1, 2])
    holding = (first | second).verdicts(f"{HOLDS} on other models")
    yield "# of # holds on Android", holding, (first | second).count()
    gain = entry("android_thresholds").claims(r"than random \(released")
    yield "cover # points less, where the paper has # more", -gain["Ours"], gain["Published"]
    photos = entry("imagenet_thresholds")
    gain, sizes = photos.claims(r"than random"), photos.table("Percent covered")["inputs"].each()
    yield "ImageNet # findings cover # points more", sizes, gain["Ours"]
    yield "the paper has # for larger sets", gain["Published"]
    yield "At half of it"


def dlfuzz(record):
    entry = record.entry("dlfuzz", "mnist_dlfuzz")
    arms = entry.table("What each arm").where(mode="released")
    ours, theirs = arms.where(generator="dlfuzz"), arms.where(generator="deepxplore")
    yield "By # to # of the seed's length", ours["relative_l2"].span()
    yield "length, against #", theirs["relative_l2"]
    found, covers = (entry.claims(f"in {one} .*released") for one in ["found", "coverage_gain"])
    yield "finds # to # fewer from # seeds", (-found["Ours"]).span(), ours["agreeing"].each()
    yield "seeds, where the paper has # to # more", found["Published"].span()
    yield "covers # to # points less", (-covers["Ours"]).span()
    yield "less, where the paper has # to # more", covers["Published"].span()
    photos = record.entry("dlfuzz", "imagenet_dlfuzz")
    counts = photos.claims("").verdicts(f"{HOLDS} on other models", f"{OPEN} on other models")
    yield "models # tests hold, and #, of coverage", counts
    arms = photos.table("What each arm")
    ours, theirs = arms.where(generator="dlfuzz"), arms.where(generator="deepxplore")
    yield "It finds #, # and # against #.", ours["found"], theirs["found"]
    yield "more seeds: # to # against #.", ours["seeds_broken"].span(), theirs["seeds_broken"]
    readings = record.entry("dlfuzz", "mnist_dlfuzz_envelope").table("Each published")
    for phrase, quantity in [("counts then range", "found"), ("in coverage", "coverage_gain")]:
        rows = readings.where(quantity=quantity, subject="generator dlfuzz.*")
        yield phrase + " from # to #", rows["lowest"].min(), rows["highest"].max()


def deepgauge(record):
    rows = record.entry("deepgauge", "mnist_deepgauge").table("Coverage by")
    matching, differing = rows.count(verdict="matches"), rows.count(verdict="differs")
    yield "| # numbers match, # differ", matching, differing
    row = rows.where(arm="test set", criterion=r"nbc\(margin=0.0\)", model="lenet1")
    yield "range: #% where the paper has #", row["coverage"], row["published"]


def surprise(record):
    rows = record.entry("surprise", "mnist_surprise").table("ROC-AUC")
    matching, differing = rows.count(verdict="matches"), rows.count(verdict="differs")
    yield "(Holds); # numbers match, # differ", matching, differing
    yield "curve is # to #%, and # to #% in", rows["auc"].span(), rows["published"].span()


def tensorfuzz(record):
    remark = record.entry("tensorfuzz", "mnist_tensorfuzz_fp16").sentence
    yield "disagrees, for #% of seeds", remark("The paper has #%")
    yield "it does for #%", remark("TensorFuzz breaks #%")
    yield "random search for #%", remark("random search #%")
    yield "gradient search for #%", remark("`auto` #%")
    yield "half precision"


def deephunter(record):
    def rows(title, strategy):
        table = record.entry("deephunter", "mnist_deephunter").table(title)
        return table.where(arm="lenet5", guide="kmnc", strategy=strategy)

    covered = rows("Percent of", "probability|random")
    yield "covers #% of the sections of the neurons' ranges, against #%", covered["coverage"]
    yield "The paper has # and #. But", covered["published"]
    yield "original seeds covers #%", rows("Percent of", "seeds")["coverage"]
    yield (
        "# seeds against #. Changing",
        rows("Seeds with", "probability|random")["seeds_with_error"],
    )
    yield "at all, gives #", rows("Seeds with", "seeds")["seeds_with_error"]
    errors = rows("Confirmed findings", "probability")
    yield "higher: # for # there", errors["errors"], errors["published"]


def deeptest(record):
    claims = record.entry("deeptest", "mnist_deeptest").claims
    yield "Does not hold on # models, inconclusive on #", claims("").verdicts(FAILS, OPEN)
    less, more = claims("target [12]")["Ours"], claims("target 0")["Ours"]
    yield "covers # and # points less, and # more", -less, more


def adapt(record):
    claims = record.entry("adapt", "mnist_adapt").claims
    yield "claim on # LeNets", claims("^learnt beats random in guide_coverage").count()
    yield "By # and # points", claims("^learnt beats random in guide_coverage")["Ours"]
    lenet4, lenet5 = (claims(f"^learnt beats random in found.*target {i}")["Ours"] for i in [1, 2])
    yield "By # and # findings", lenet5, lenet4


def deepgini(record):
    page = "prioritisation"
    better = record.claims(page, "DeepGini orders better")
    counts = better.verdicts(HOLDS, OPEN, FAILS)
    yield "Holds on # models, inconclusive on #, does not hold on #", counts
    scores = record.tables(page, "APFD: how early each order puts the mispredicted seeds.")
    yield "It scores # to #", scores.where(pool="natural", order="deepgini")["apfd"].span()
    yield "keeps up on # LeNets", better.where(Claim=".*lenet.*").verdicts(OPEN)
    yield "leads by # on a LeNet", -better.where(Verdict=FAILS)["Ours"]
    pools = record.entry(page, "mnist_deepgd").table("What each pool")
    pool = pools.where(model="lenet5", pool="natural")
    yield "that is #% right", (pool["inputs"] - pool["errors"]) / pool["inputs"] * 100

    top = record.claims(page, "max_softmax does")
    yield "Holds on all #", (top.verdicts(HOLDS) | top.count()).each()
    # It does better where the whole interval lies above 0.
    yield "On # weak LeNets", top.count(Ours=r"\S+ \(0\.\d+ to .*")
    entropy = record.claims(page, "entropy does")
    yield "Holds on #, inconclusive on #, does not hold on #", entropy.verdicts(HOLDS, OPEN, FAILS)
    yield "trails by # and #", (-entropy.where(Verdict=FAILS)["Ours"]).span()

    digits, images = (record.entry(page, f"{data}_deepgd") for data in ["mnist", "cifar10"])
    stored = digits.claims("DeepGD") | images.claims("DeepGD")
    yield "have #, # and # fault clusters", stored["Published"]
    yield "and `risk` #, # and #", stored["Ours"]
    gains = record.entry("selection", "mnist_selection").claims("DeepGini's selection")["Ours"]
    yield "gains # points of accuracy on natural digits, and #", gains
    yield "0.5 for chance and near 1 at best"


def fault_clusters(record):
    digits, images = (record.entry("adequacy", f"{data}_adequacy") for data in ["mnist", "cifar10"])
    rows = digits.table("Spearman").where(arm="natural") | images.table("Spearman")
    rows = rows.where(against="fault_clusters")

    def best(suites, measure):
        chosen = rows.where(suites=suites, measure=measure)
        a, b, c = (chosen.where(model=m)["rho"].max() for m in ["lenet1", "lenet5", "resnet20"])
        return a | b | c

    yield "In # random images", rows.where(suites="random")["size"].each()
    yield "rho of #, # and # on three models", best("random", COVERAGE)
    yield "and doubt #, # and #", best("random", "doubt")
    yield "With copies, it has # to #", best("redundant", COVERAGE).span()
    yield "doubt at most #", best("redundant", "doubt").max()
    yield "distinct inputs has # to #", best("redundant", "distinct_inputs").span()
    yield "reads the labels, and has #, # and #", best("random", "lscd")
    yield "diversity has #, # and #", best("random", "geometric_diversity")
    yield from ["0 for no relation and 1 for a perfect one", "on three models"]


def questions(record):
    title = "Seeds broken with each guide"
    digits, images = (record.entry("guidance", f"{data}_guidance") for data in ["mnist", "cifar10"])
    both = digits.table(title) | images.table(title)
    unguided = both.where(arm="deepxplore margin", guide="none")["seeds_broken"]
    yield "from # digits and # CIFAR-10 images", unguided
    rows = digits.table(title).where(arm="deepxplore score")
    yield "adds # seeds", rows.where(guide=COVERAGE)["over_no_guide"].max()
    yield "to DeepXplore's #", rows.where(guide="none")["seeds_broken"]
    yield "the placebo adds #", rows.where(guide="placebo")["over_no_guide"]
    rows = digits.table(title).where(arm="dlfuzz")
    guided, alone = (rows.where(guide=guide)["seeds_broken"] for guide in [COVERAGE, "none"])
    yield "nearly # DLFuzz's", guided.max() / alone

    natural = record.claims("adequacy", "Li et al.")
    yield "Holds on # models, inconclusive on # |", natural.verdicts(HOLDS, OPEN)
    # The claim's effect is a fixed rho less that of the best criterion.
    for phrase, models in [
        ("rho of # to # on small images", "lenet.|resnet20"),
        ("# to # on ImageNet and text", "resnet18|resnet50|vit|distilbert"),
    ]:
        claims = natural.where(Claim=rf".*\(({models})\b.*")
        yield phrase, (claims.read("Effect", r"a rho of ([\d.]+)") - claims["Ours"]).span()

    harel = record.claims("guidance", "Harel-Canada")
    yield "Inconclusive in # tests of #", harel.verdicts(OPEN), harel.count()
    yield "# tests go against the claim and # for it", harel.verdicts(FAILS, HOLDS)
    yield "only three weights"

    transfer = record.entry("transfer", "mnist_transfer")
    model = transfer.table("Accuracy in percent").read("model", r"lenet(\d)")
    yield "the other | Holds on LeNet-#", model.each()
    rows = transfer.table("Each arm's findings")
    fuzzer = "deephunter( nc)?"
    before = rows.where(added="nothing")
    yield "PGD breaks #% of", before.where(tested_on="pgd")["broken_before"]
    yield "the fuzzer #% and #%", before.where(tested_on=fuzzer)["broken_before"]
    own = rows.where(tested_on=fuzzer, added=fuzzer) | rows.where(tested_on="pgd", added="pgd")
    other = rows.where(tested_on=fuzzer, added="pgd") | rows.where(tested_on="pgd", added=fuzzer)
    yield "gains # to # points on its own kind", own["gain"].span()
    yield "and # to # on the other", other["gain"].span()
    yield "on one kind of finding"


def checklist(record):
    entry = record.entry("checklist", "sst2_checklist")
    rows, others = entry.table("Cases that fail"), entry.sentence("# rows are left out")
    yield "each of # tests", rows.count() + others
    yield "All # that can be compared", (rows.count(verdict="matches") | rows.count()).each()
    yield "In the other # the authors", others
    yield "has two classes"


def student_reports(record):
    rows = record.entry("maxplore", "mnist_maxplore_rq3").table("Median share")

    def share(arm):
        return rows.where(arm=arm, layer="block1_pool1")["share"]

    yield "drives # times as many", share("maxplore") / share("deepxplore")
    yield "that falls to #", share("maxplore equal") / share("deepxplore equal")
    claims = record.entry("cs453", "mnist_cs453").claims("dlfuzz, released")
    yield "they find # to # fewer", (-claims["Ours"]).span()
    yield "report has # to # more", claims["Published"].span()
    photographs = record.entry("cs453", "imagenet_criteria")
    yield "# to # more in DeepXplore", photographs.claims("(light|occl), released")["Ours"].span()
    claims = photographs.claims("dlfuzz, released")
    yield "# to # more in DLFuzz", claims["Ours"].span()
    rows = photographs.table("What each arm finds")
    yield "neuron coverage finds #", rows.where(arm="dlfuzz", guide="nc")["found"]
    yield "report has # to # fewer", (-claims["Published"]).span()
    yield "in one repetition"
    yield "Two student reports"


def own(record):
    rows = record.entry("own", "mnist_auto").table("Seeds broken")
    yield "disagree on #% of the seeds", rows.where(arm="linf auto")["broken"]
    rivals = rows.where(arm="linf (deepxplore|dlfuzz|pgd)")["broken"]
    yield "DeepXplore does on #%, DLFuzz on #%, and the attack PGD on #%", rivals
    rows = record.entry("own", "mnist_criteria").table("Confirmed findings")
    lsc, none = (rows.where(arm=f"dlfuzz {guide}")["seeds_broken"] for guide in ["lsc", "unguided"])
    yield "(# seeds against #)", lsc, none


def gate(record):
    headings = ["Good copies", "Broken copies", "Broken copies, made blind"]
    good, known, blind = (record.entry("gate", heading).table() for heading in headings)
    broken = known | blind
    yield "on # good copies", (good.count() | good.count(dxrun="pass")).each()
    yield "on # broken ones", broken.count()
    yield "# fail and # are undecided", broken.count(dxrun="fail"), broken.count(dxrun="undecided")


SECTIONS = [
    opening,
    deepxplore_counts,
    deepxplore_claims,
    deepxplore_on_other_models,
    dlfuzz,
    deepgauge,
    surprise,
    tensorfuzz,
    deephunter,
    deeptest,
    adapt,
    deepgini,
    fault_clusters,
    questions,
    checklist,
    student_reports,
    own,
    gate,
]
