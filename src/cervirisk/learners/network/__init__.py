"""A compiled multi-layer perceptron, with scikit-learn's interface."""

from cervirisk.learners.network.estimators import NeuralNetwork, NeuralNetworkRegressor

__all__ = ["NeuralNetwork", "NeuralNetworkRegressor"]
