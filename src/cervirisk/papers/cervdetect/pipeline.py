"""The pipeline of CervDetect."""

from imblearn.pipeline import Pipeline
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import MinMaxScaler

from cervirisk.learners.network import NeuralNetwork
from cervirisk.learners.rule_imputer import RuleImputer
from cervirisk.learners.selection import BestColumns
from cervirisk.learners.stopping import ValidationStopping
from cervirisk.papers.pipelines.variant import Variant, assemble_pipeline


def build_cervdetect_pipeline() -> Pipeline:
    """Build the pipeline of figure 1 and algorithm 1."""
    network = NeuralNetwork(
        (50,), "logistic", solver="scg", alpha=0, max_iter=1000, tol=1e-6, n_iter_no_change=6
    )
    return assemble_pipeline(
        impute=RuleImputer(),
        select=BestColumns(RandomForestClassifier(), k=12),
        scale=MinMaxScaler((-1, 1)),
        classify=ValidationStopping(network, share=15 / (70 + 15)),
    )


VARIANTS = {"network": Variant("shallow network", build_cervdetect_pipeline, is_exportable=True)}
