"""Time each Python call and its peers on an in-memory pandas frame.

Imports are local, so that each call's peak memory includes only the libraries that it uses.
"""

import time

PEERS_BY_CALL = {
    "RiskModel.fit": ["ridge"],
    "RiskModel.predict_proba": ["logistic"],
    "Model.predict": ["statsmodels", "logistic"],
    "check": ["pandas"],
    "validate": ["bootstrap"],
    "study": [],
}
_TRAINING_ROWS = slice(5000)
_MAX_CALLS = 5
_TIME_BUDGET_SECONDS = 2


def _prepare_cervirisk_call(name, table, X, y):
    import cervirisk

    if name.startswith("RiskModel"):
        estimator = cervirisk.RiskModel().fit(X[_TRAINING_ROWS], y[_TRAINING_ROWS])
        if name == "RiskModel.fit":
            return lambda: estimator.fit(X, y)
        return lambda: estimator.predict_proba(X)
    if name == "Model.predict":
        model = cervirisk.load_model()
        return lambda: model.predict(X)
    function = getattr(cervirisk, name)
    extra_arguments = [cervirisk.load_model()] if name == "validate" else []
    return lambda: function(cervirisk.read_cohort(table, target=y.name), *extra_arguments)


def _prepare_statsmodels_call(X, y):
    import statsmodels.api as sm

    means = X.mean()
    design = sm.add_constant(X[_TRAINING_ROWS].fillna(means))
    fitted_model = sm.GLM(y[_TRAINING_ROWS], design, sm.families.Binomial()).fit()

    def predict_with_intervals():
        prediction = fitted_model.get_prediction(sm.add_constant(X.fillna(means), has_constant="add"))
        return prediction.predicted_mean, prediction.conf_int()

    return predict_with_intervals


def _prepare_peer_call(name, table, X, y, model_path):
    import scripts

    if name == "pandas":
        return lambda: scripts.summarize_table(table)
    if name == "statsmodels":
        return _prepare_statsmodels_call(X, y)
    if name == "ridge":
        from sklearn.linear_model import LogisticRegressionCV

        ridge = LogisticRegressionCV(scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False)
        ridge_pipeline = scripts.build_pipeline(X, ridge)
        return lambda: ridge_pipeline.fit(X, y)
    pipeline = scripts.load_pipeline(model_path)
    if name == "logistic":
        return lambda: pipeline.predict_proba(X)
    return lambda: scripts.compute_bootstrap_intervals(table, pipeline)


def time_call(name, table_path, model_path):
    """Return the shortest duration in seconds of the call or peer `name`, repeated within the time budget."""
    import scripts

    table = scripts.read_table(table_path)
    X, y = scripts.split_inputs_and_outcome(table)
    if name in PEERS_BY_CALL:
        call = _prepare_cervirisk_call(name, table, X, y)
    else:
        call = _prepare_peer_call(name, table, X, y, model_path)
    durations = []
    while len(durations) < _MAX_CALLS and sum(durations) < _TIME_BUDGET_SECONDS:
        start_time = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start_time)
    return min(durations)
