"""The pandas and scikit-learn equivalent of each command. Usage: scripts.py COMMAND ARGUMENT...

Imports are local, so that each command's timing includes only the libraries that it uses.
"""

import sys

import pandas as pd

EXCLUDED_COLUMNS = ["Hinselmann", "Schiller", "Citology", "patient_id"]


def read_table(path):
    if path.endswith(".xlsx"):
        return pd.read_excel(path, engine="calamine")
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, na_values="?")


def split_inputs_and_outcome(table):
    return table.iloc[:, :-1].drop(columns=EXCLUDED_COLUMNS, errors="ignore"), table.iloc[:, -1]


def build_pipeline(inputs, classifier):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    steps = [SimpleImputer(), StandardScaler(), classifier]
    if text_columns := list(inputs.select_dtypes(exclude="number")):
        encoder = make_column_transformer(
            (OneHotEncoder(sparse_output=False), text_columns), remainder="passthrough"
        )
        steps.insert(0, encoder)
    return make_pipeline(*steps)


def load_pipeline(model_path):
    import joblib

    return joblib.load(model_path)


def summarize_table(table):
    inputs, outcome = split_inputs_and_outcome(table)
    correlations = inputs.corrwith(outcome, numeric_only=True)
    return table.describe(), table.isna().sum(), table.nunique(), table.duplicated().sum(), correlations


def compute_bootstrap_intervals(table, pipeline):
    """Return the outcome, the risks, and 95% intervals of three metrics from 200 bootstrap samples."""
    import numpy as np
    from sklearn import metrics

    inputs, outcome = split_inputs_and_outcome(table)
    y, risk = outcome.to_numpy(), pipeline.predict_proba(inputs)[:, 1]
    scorers = (metrics.roc_auc_score, metrics.average_precision_score, metrics.brier_score_loss)
    resamples = (np.random.default_rng(seed).integers(len(y), size=len(y)) for seed in range(200))
    replicates = [[scorer(y[indices], risk[indices]) for scorer in scorers] for indices in resamples]
    return y, risk, np.quantile(replicates, [0.025, 0.975], axis=0)


def run_fit(table_path, model_path):
    import joblib
    from sklearn.linear_model import LogisticRegression

    inputs, outcome = split_inputs_and_outcome(read_table(table_path))
    joblib.dump(build_pipeline(inputs, LogisticRegression()).fit(inputs, outcome), model_path)


def run_predict(table_path, model_path, output_path, capacity=None):
    """Append risks. With `capacity`, also append the three largest terms of each score and a priority flag."""
    pipeline, table = load_pipeline(model_path), read_table(table_path)
    inputs, _ = split_inputs_and_outcome(table)
    table["risk"] = pipeline.predict_proba(inputs)[:, 1]
    if capacity:
        terms = pipeline[:-1].transform(inputs) * pipeline[-1].coef_
        feature_names = pipeline[:-1].get_feature_names_out()
        first, second, third = feature_names[(-terms).argsort(axis=1)[:, :3].T]
        table["reasons"] = first + "; " + second + "; " + third
        table["see_first"] = table.risk.rank(method="first", ascending=False) <= int(capacity)
    write_output = table.to_parquet if output_path.endswith(".parquet") else table.to_csv
    write_output(output_path, index=False)


def run_check(table_path):
    print(*summarize_table(read_table(table_path)))


def run_validate(table_path, model_path, output_path):
    from matplotlib.figure import Figure
    from sklearn import calibration, metrics

    y, risk, intervals = compute_bootstrap_intervals(read_table(table_path), load_pipeline(model_path))
    print(intervals)
    figure = Figure()
    roc_axes, calibration_axes = figure.subplots(1, 2)
    metrics.RocCurveDisplay.from_predictions(y, risk, ax=roc_axes)
    calibration.CalibrationDisplay.from_predictions(y, risk, strategy="quantile", ax=calibration_axes)
    figure.savefig(output_path)


def run_study(table_path, peer_name, repeat_count, refit_count):
    """Fit a peer as often as a study fits its recommended model, on all cores, without baselines or a report."""
    import joblib
    import numpy as np
    import polars as pl
    from peers import PeerClassifier
    from sklearn.model_selection import RepeatedStratifiedKFold

    inputs, outcome = split_inputs_and_outcome(read_table(table_path))
    X, y = pl.DataFrame(inputs.to_numpy(), nan_to_null=True), outcome.to_numpy()
    all_indices, rng = np.arange(len(y)), np.random.default_rng(0)
    splits = list(RepeatedStratifiedKFold(n_repeats=int(repeat_count), random_state=0).split(y, y))
    splits.append((all_indices, all_indices))
    splits += [(rng.choice(all_indices, len(y)), all_indices[:5000]) for _ in range(int(refit_count))]

    def fit_and_predict(train_indices, test_indices):
        return (
            PeerClassifier(peer_name).fit(X[train_indices], y[train_indices]).predict_proba(X[test_indices])
        )

    joblib.Parallel(-1)(joblib.delayed(fit_and_predict)(*split) for split in splits)


COMMANDS = {
    "fit": run_fit,
    "predict": run_predict,
    "check": run_check,
    "validate": run_validate,
    "study": run_study,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
