"""A model file may hold only the operators and sizes that the exporters write."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from cervirisk import InputError, load_model
from cervirisk.model.file import BUNDLED_MODELS, Model
from cervirisk.model.file_format import CHECKSUM_KEY, CHECKSUM_PLACEHOLDER, embed_checksum
from cervirisk.model.graph_validation import validate_graph


@pytest.fixture
def proto():
    return onnx.load_model_from_string(load_model().content)


def load_with_valid_checksum(proto):
    next(entry for entry in proto.metadata_props if entry.key == CHECKSUM_KEY).value = CHECKSUM_PLACEHOLDER
    return Model(embed_checksum(proto.SerializeToString()), "edited.onnx")


def add_constants(proto, **arrays):
    proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_bundled_models_pass_the_validation_that_loading_skips(name):
    assert validate_graph(BUNDLED_MODELS[name].read_bytes(), name) is None


def test_harmless_edit_loads(proto):
    proto.doc_string = "edited"
    assert load_with_valid_checksum(proto).id != load_model().id


def test_external_data_is_rejected(proto, tmp_path, monkeypatch):
    tensor = max(proto.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    with pytest.raises(InputError, match="external data"):
        load_with_valid_checksum(proto)


@pytest.mark.parametrize(
    "operator", ["ConstantOfShape", "Expand", "Tile", "Loop", "RandomUniform", "Constant"]
)
def test_other_operators_are_rejected(proto, operator):
    proto.graph.node.append(helper.make_node(operator, ["answers"], ["extra"]))
    with pytest.raises(InputError, match=f'uses the operator "{operator}"'):
        load_with_valid_checksum(proto)


@pytest.mark.parametrize("operator", ["Add", "MatMul"])
def test_outer_product_of_small_constants_is_rejected(proto, operator):
    add_constants(proto, column=np.ones((5000, 1)), row=np.ones((1, 5000)))
    proto.graph.node.append(helper.make_node(operator, ["column", "row"], ["extra"]))
    proto.graph.value_info.append(helper.make_tensor_value_info("extra", TensorProto.DOUBLE, [1, 1]))
    with pytest.raises(InputError, match="far larger"):
        load_with_valid_checksum(proto)


def test_repeated_doubling_of_the_input_is_rejected(proto):
    tensor = "answers"
    for index in range(12):
        proto.graph.node.append(helper.make_node("Concat", [tensor, tensor], [f"extra{index}"], axis=1))
        tensor = f"extra{index}"
    with pytest.raises(InputError, match="far larger"):
        load_with_valid_checksum(proto)


def test_constant_with_a_false_shape_is_rejected(proto):
    proto.graph.initializer[0].dims.append(10**8)
    with pytest.raises(InputError, match="does not match its data"):
        load_with_valid_checksum(proto)


def test_tree_with_a_cycle_is_rejected(proto):
    tree = {"nodes_nodeids": [0, 1], "nodes_truenodeids": [1, 0], "nodes_falsenodeids": [1, 0]}
    proto.graph.node.append(
        helper.make_node(
            "TreeEnsembleRegressor",
            ["answers"],
            ["extra"],
            domain="ai.onnx.ml",
            nodes_modes=["BRANCH_LEQ"] * 2,
            **tree,
        )
    )
    with pytest.raises(InputError, match="malformed tree"):
        load_with_valid_checksum(proto)
