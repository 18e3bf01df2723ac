"""Validation of a model's graph before onnxruntime loads it: only the operators and sizes that we write.

The checksum is no signature. A graph could otherwise read other files, loop, or compute huge constants on loading.
"""

import math

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper

from cervirisk.errors import InputError, quote_text
from cervirisk.model.file_format import BATCH_ROW_COUNT, INPUT_NAME, OUTPUT_NAMES

_FOREST_OPERATOR = "ai.onnx.ml.TreeEnsembleRegressor"
# fmt: off
ALLOWED_OPERATORS = frozenset({
    "Add", "And", "Cast", "Clip", "Concat", "Div", "Equal", "Gather", "Greater", "Identity", "IsInf", "IsNaN", "Log",
    "MatMul", "Mul", "Or", "ReduceSum", "Relu", "Sigmoid", "Sqrt", "Sub", "Tanh", "Transpose", "Unsqueeze",
    "Where", _FOREST_OPERATOR,
})
"""Every operator that an exporter writes, or that a released version wrote."""
_ALLOWED_ATTRIBUTE_TYPES = frozenset({
    AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.FLOATS, AttributeProto.STRINGS,
})
# fmt: on
_ALLOWED_DATA_TYPES = frozenset(
    {TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL}
)
_MAX_NODE_COUNT = 20_000
_MAX_RANK = 4
_MAX_SHAPE_CONSTANT_BYTES = 64
# Element counts for one batch: a fixed allowance, and a part that is proportional to the file's size.
_BASE_ELEMENT_COUNT = 8_000_000
_ELEMENTS_PER_FILE_BYTE = 2
_MAX_LIVE_ELEMENT_COUNT = 200_000_000
_TOTAL_TO_LIVE_RATIO = 200


class _InvalidGraphError(ValueError):
    """The message completes the sentence "it ..."."""


def validate_graph(content: bytes, name: str) -> None:
    """Raise `InputError` unless `content` is a self-contained graph of allowed operators and bounded size."""
    try:
        model = onnx.ModelProto.FromString(content)
        _validate_structure(model)
        _validate_sizes(model.graph, _infer_element_counts(model), len(content))
    except _InvalidGraphError as error:
        raise InputError(f"{name} was not written by cervirisk: it {error}. Run `study` again.") from None
    except (DecodeError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise InputError(f"{name} cannot be loaded: {quote_text(error, max_length=200)}") from error


def _validate_structure(model: onnx.ModelProto) -> None:
    graph = model.graph
    if model.functions or model.training_info or graph.sparse_initializer:
        raise _InvalidGraphError("has functions, training steps or sparse tensors")
    if max(len(graph.node), len(graph.initializer)) > _MAX_NODE_COUNT:
        raise _InvalidGraphError(f"has more than {_MAX_NODE_COUNT:,} nodes or constants")
    for tensor in graph.initializer:
        if tensor.data_location != TensorProto.DEFAULT or tensor.external_data:
            raise _InvalidGraphError("refers to external data, which its checksum does not cover")
        if tensor.data_type not in _ALLOWED_DATA_TYPES:
            raise _InvalidGraphError(f"has a constant of data type {tensor.data_type}")
        item_size = helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        if len(tensor.dims) > _MAX_RANK or math.prod(tensor.dims) * item_size != len(tensor.raw_data):
            raise _InvalidGraphError("has a constant whose shape does not match its data")
    for node in graph.node:
        operator = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        if operator not in ALLOWED_OPERATORS:
            raise _InvalidGraphError(f"uses the operator {quote_text(operator)}")
        if any(
            attribute.type not in _ALLOWED_ATTRIBUTE_TYPES
            or attribute.HasField("t")
            or attribute.HasField("g")
            for attribute in node.attribute
        ):
            raise _InvalidGraphError(f"has a tensor or subgraph in an attribute of {operator}")
        if operator == _FOREST_OPERATOR:
            _validate_forest(node)
    output_names = tuple(output.name for output in graph.output)
    has_answers_input = [(value.name, len(value.type.tensor_type.shape.dim)) for value in graph.input] == [
        (INPUT_NAME, 2)
    ]
    if not has_answers_input or sorted(output_names) not in (sorted(OUTPUT_NAMES), [OUTPUT_NAMES[0]]):
        raise _InvalidGraphError(f'does not map a matrix "{INPUT_NAME}" to "{OUTPUT_NAMES[0]}"')


def _validate_forest(node: onnx.NodeProto) -> None:
    """Require each child's id to exceed its parent's, so that traversal terminates."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    names = ("nodes_nodeids", "nodes_truenodeids", "nodes_falsenodeids", "nodes_modes")
    if not attributes.keys() >= set(names):
        raise _InvalidGraphError("has an incomplete forest")
    node_ids, *child_ids = (np.array(attributes[name].ints) for name in names[:3])
    is_branch = np.fromiter((mode != b"LEAF" for mode in attributes["nodes_modes"].strings), bool)
    if any(len(ids) != len(is_branch) for ids in (node_ids, *child_ids)) or any(
        (ids <= node_ids)[is_branch].any() for ids in child_ids
    ):
        raise _InvalidGraphError("has a malformed tree")


def _infer_element_counts(model: onnx.ModelProto) -> dict[str, int]:
    """Return the element count of the input and each computed tensor, for one batch. This modifies `model`."""
    graph = model.graph
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = BATCH_ROW_COUNT
    # Shapes that the file declares are not trusted.
    graph.ClearField("value_info")
    graph.ClearField("output")
    # Inference copies the model, and needs neither weights nor trees.
    for tensor in graph.initializer:
        if len(tensor.raw_data) > _MAX_SHAPE_CONSTANT_BYTES:
            tensor.ClearField("raw_data")
    for node in graph.node:
        if node.domain:
            for attribute in node.attribute:
                for field_name in ("ints", "floats", "strings"):
                    attribute.ClearField(field_name)
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    element_counts = {}
    for value in (*inferred.input, *inferred.value_info):
        tensor_type = value.type.tensor_type
        dimensions = tensor_type.shape.dim
        is_static = tensor_type.HasField("shape") and all(
            dimension.HasField("dim_value") and dimension.dim_value >= 0 for dimension in dimensions
        )
        if is_static and len(dimensions) <= _MAX_RANK and tensor_type.elem_type in _ALLOWED_DATA_TYPES:
            element_counts[value.name] = math.prod(dimension.dim_value for dimension in dimensions)
    if not element_counts.keys() >= {INPUT_NAME, *(name for node in graph.node for name in node.output)}:
        raise _InvalidGraphError("has a tensor of unknown shape or unsupported type")
    return element_counts


def _validate_sizes(graph: onnx.GraphProto, element_counts: dict[str, int], file_size: int) -> None:
    """Bound the elements that are live at once, and the total computed, which bounds the time."""
    limit = min(_BASE_ELEMENT_COUNT + _ELEMENTS_PER_FILE_BYTE * file_size, _MAX_LIVE_ELEMENT_COUNT)
    last_uses = {name: index for index, node in enumerate(graph.node) for name in node.input}
    input_dependents = {INPUT_NAME}
    live_count = peak_count = element_counts[INPUT_NAME]
    for index, node in enumerate(graph.node):
        live_count += sum(element_counts[name] for name in node.output)
        peak_count = max(peak_count, live_count)
        # onnxruntime folds the other tensors into constants on loading, so they count as live throughout.
        if operands := input_dependents.intersection(node.input):
            input_dependents.update(node.output)
            live_count -= sum(element_counts[name] for name in operands if last_uses[name] == index)
    if peak_count > limit or sum(element_counts.values()) > _TOTAL_TO_LIVE_RATIO * limit:
        raise _InvalidGraphError(f"computes tensors far larger than its {file_size:,} bytes")
