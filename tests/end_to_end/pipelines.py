"""Tables with gaps, codes, text and large numbers, and scikit-learn pipelines for them."""

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing, tree

WORDS = ["north", "None", "São Paulo", " padded", "a,b", "?", "007"]
COLUMNS = {
    "real": lambda rng, n: rng.normal(3, 2, n),
    "price": lambda rng, n: rng.lognormal(3, 1, n).round(2),
    "time": lambda rng, n: 1_700_000_000 + rng.integers(0, rng.choice([300, 10**8]), n),
    "serial": lambda rng, n: 10**14 + rng.integers(0, 10**6, n),
    "code": lambda rng, n: rng.choice([1, 2, 9, 40], n),
    "word": lambda rng, n: rng.choice(rng.choice(WORDS, 4, replace=False), n).astype(object),
}
ESTIMATORS = [
    lambda: linear_model.LogisticRegression(),
    lambda: tree.DecisionTreeClassifier(max_depth=4, random_state=0),
    lambda: ensemble.RandomForestClassifier(5, max_depth=4, random_state=0),
    lambda: ensemble.HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5),
    lambda: ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
]
SCALERS = [preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.RobustScaler]


def random_case(seed, rows=120):
    """A fitted pipeline, a table and its labels."""
    rng = np.random.default_rng(seed)
    choice = rng.integers(len(ESTIMATORS))
    takes_gaps = choice in (1, 2, 3)
    table, branches, score = pd.DataFrame(), [], np.zeros(rows)
    for place, kind in enumerate(["real", *rng.choice(list(COLUMNS), rng.integers(2, 6))]):
        name = f"{kind} {place}"
        column = pd.Series(COLUMNS[kind](rng, rows))
        score += column.rank(pct=True) * rng.normal()
        has_gaps = rng.random() < 0.4
        table[name] = column.mask(rng.random(rows) < 0.15) if has_gaps else column
        is_category = kind == "word" or (kind == "code" and rng.random() < 0.7)
        steps = []
        if has_gaps and (rng.random() < 0.5 or not (takes_gaps or is_category)):
            steps.append(impute.SimpleImputer(strategy="most_frequent" if is_category else "mean"))
        if not is_category:
            steps.append(rng.choice(SCALERS)())
        elif rng.random() < 0.7:
            drop = "first" if rng.random() < 0.3 else None
            steps.append(preprocessing.OneHotEncoder(drop=drop, sparse_output=False))
        else:
            steps.append(preprocessing.OrdinalEncoder(encoded_missing_value=-1))
        is_dropped = place > 0 and rng.random() < 0.1
        branches.append(("drop" if is_dropped else pipeline.make_pipeline(*steps), [name]))
    labels = np.where(score > np.median(score), "None", "Mild")
    model = pipeline.make_pipeline(compose.make_column_transformer(*branches), ESTIMATORS[choice]())
    return model.fit(table, labels), table, labels
