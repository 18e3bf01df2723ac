"""Evaluation of a model's ONNX graph on a matrix of validated answers."""

import numpy as np
import onnxruntime

from cervirisk.errors import InputError
from cervirisk.model.card import ModelCard
from cervirisk.model.explain import compute_contributions
from cervirisk.model.file_format import BATCH_ROW_COUNT, CARD_KEY, INPUT_NAME, OUTPUT_NAMES
from cervirisk.vocabulary.answers import AnswerRules

_LOG_FATAL_ONLY = 4
_RISK_EPSILON = 1e-12


class ModelRuntime:
    """An onnxruntime session for one model file, with the file's card and answer rules.

    `content` must already have passed `verify_checksum` and `validate_graph`.
    `name` identifies the file in error messages.
    """

    def __init__(self, content: bytes, name: str) -> None:
        onnxruntime.disable_telemetry_events()  # in case onnxruntime was imported before cervirisk
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_FATAL_ONLY
        options.intra_op_num_threads = 1  # callers already score batches or requests concurrently
        # Otherwise onnxruntime detects its own format from the content, and would not load the validated graph.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self.card = ModelCard.from_json(self._session.get_modelmeta().custom_metadata_map[CARD_KEY])
        except Exception as error:  # onnxruntime's exceptions have no narrower common base class
            raise InputError(f"{name} cannot be loaded: {error}") from error
        graph_outputs = {output.name for output in self._session.get_outputs()}
        self._output_names = [output_name for output_name in OUTPUT_NAMES if output_name in graph_outputs]
        item_names = self.card.input_names if self.card.questionnaire else [""] * len(self.card.inputs)
        self.rules = AnswerRules(item_names)

    def compute_risks(self, answers: np.ndarray) -> np.ndarray:
        """Return an array of shape (3, rows): the risk and its interval bounds, which are NaN if absent."""
        risks = np.full((len(OUTPUT_NAMES), len(answers)), np.nan)
        for start in range(0, len(answers), BATCH_ROW_COUNT):
            rows = slice(start, start + BATCH_ROW_COUNT)
            batch = np.ascontiguousarray(answers[rows], dtype=np.float64)
            risks[: len(self._output_names), rows] = self._session.run(
                self._output_names, {INPUT_NAME: batch}
            )
        return risks

    def compute_contributions(self, answers: np.ndarray) -> np.ndarray:
        """Return the change in log-odds due to each answer, relative to the input's mean effect."""
        options = onnxruntime.RunOptions()
        options.only_execute_path_to_fetches = True  # skip the nodes that compute the interval

        def compute_logit(batch: np.ndarray) -> np.ndarray:
            (risk,) = self._session.run(["risk"], {INPUT_NAME: np.ascontiguousarray(batch)}, options)
            risk = risk.clip(_RISK_EPSILON, 1 - _RISK_EPSILON)
            return np.log(risk / (1 - risk))

        return compute_contributions(
            compute_logit, answers, self.rules, self.card.interactions, self.card.blank_effects
        )
