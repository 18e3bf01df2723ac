"""Dweekat and Lam (2022): principal components, and a network whose design a genetic algorithm selects."""

from cervirisk.papers.paper import Paper
from cervirisk.papers.pca_ga_mlp.claims import get_claim
from cervirisk.papers.pca_ga_mlp.pipeline import VARIANTS
from cervirisk.papers.pca_ga_mlp.protocol import PROTOCOLS

PAPER = Paper(
    name="pca-ga-mlp",
    title="PCA-GA-MLP",
    citation="Dweekat and Lam (2022), Healthcare 10(10):2002, doi:10.3390/healthcare10102002",
    headline="pca2-ga-mlp",
    # The text states 2 components, but its results are closer to those of 20.
    headline_interpretations={"2 components": "pca2-ga-mlp", "20 components": "pca20-ga-mlp"},
    variants=VARIANTS,
    protocols=PROTOCOLS,
    get_claim=get_claim,
)
