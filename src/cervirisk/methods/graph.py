"""Construction of ONNX graphs, and their serialization as model files."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cervirisk.model.card import FORMAT_VERSION, ModelCard
from cervirisk.model.file import Model
from cervirisk.model.file_format import (
    CARD_KEY,
    CHECKSUM_KEY,
    CHECKSUM_PLACEHOLDER,
    INPUT_NAME,
    embed_checksum,
)

_OPSET_VERSIONS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 9


class GraphBuilder:
    """A builder for an ONNX graph whose input is a float64 matrix, with one row per patient and NaN for missing.

    Tensors are referred to by name: every method that adds nodes returns the name of its output tensor.
    """

    def __init__(self, input_count: int) -> None:
        input_info = helper.make_tensor_value_info(INPUT_NAME, TensorProto.DOUBLE, ["patients", input_count])
        self.proto = helper.make_graph([], "cervirisk", [input_info], [])
        self.input_name = INPUT_NAME

    @classmethod
    def from_model(cls, model: Model) -> tuple[Self, dict[str, str]]:
        """Return a builder that extends the graph of `model`, and the tensor behind each output name."""
        graph = cls(len(model.card.inputs))
        graph.proto = onnx.load_model_from_string(model.content).graph
        outputs = {}
        # `build_model` ends the graph with one Identity node per output.
        for _ in range(len(graph.proto.output)):
            graph.proto.output.pop()
            identity = graph.proto.node.pop()
            outputs[identity.output[0]] = identity.input[0]
        return graph, outputs

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. Each of `inputs` is a tensor name, or a value to store as a constant."""
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output_name = f"{operator.lower()}_{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name

    def _add_constant(self, value: Any) -> str:
        name = f"constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast_to_double(self, tensor: str) -> str:
        """Convert `tensor` to float64."""
        return self.add_node("Cast", tensor, to=TensorProto.DOUBLE)

    def select_columns(self, matrix: str, columns: Any) -> str:
        """Select `columns` by index. A scalar index gives a vector, and a sequence gives a matrix."""
        return self.add_node("Gather", matrix, np.asarray(columns, dtype=np.int64), axis=1)

    def sum_rows(self, matrix: str) -> str:
        """Sum each row of `matrix`, giving a vector."""
        return self.add_node("ReduceSum", matrix, [1], keepdims=0)

    def fill_missing(self, matrix: str, values: Any) -> str:
        """Replace each NaN in `matrix` with `values`, which is broadcast."""
        return self.add_node("Where", self.add_node("IsNaN", matrix), values, matrix)

    def compute_log_odds(self, risk: str, epsilon: float) -> str:
        """Compute the logit of `risk`, clipped to [`epsilon`, 1 - `epsilon`]."""
        clipped = self.add_node("Clip", risk, epsilon, 1 - epsilon)
        odds = self.add_node("Div", clipped, self.add_node("Sub", 1.0, clipped))
        return self.add_node("Log", odds)

    def build_model(self, card: ModelCard, **outputs: str) -> Model:
        """Serialize the graph with `card`. `outputs` are `risk` and, optionally, `risk_low` and `risk_high`."""
        for name, tensor in outputs.items():
            self.proto.node.append(helper.make_node("Identity", [tensor], [name]))
            self.proto.output.append(helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["patients"]))
        domains = sorted({node.domain for node in self.proto.node})
        opsets = [helper.make_opsetid(domain, _OPSET_VERSIONS[domain]) for domain in domains]
        model_proto = helper.make_model(
            self.proto, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="cervirisk"
        )
        card_json = replace(card, format=FORMAT_VERSION).to_json()
        helper.set_model_props(model_proto, {CARD_KEY: card_json, CHECKSUM_KEY: CHECKSUM_PLACEHOLDER})
        return Model(embed_checksum(model_proto.SerializeToString()))
