"""The models in service and the clinic's settings. Every server process reloads them from the store."""

from base64 import b64decode, b64encode
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BaseModel, Field

from cervirisk.clinic.domain.contact import ClinicContact
from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.domain.estimates import ModelSource
from cervirisk.clinic.domain.stored import StoredRecord
from cervirisk.clinic.domain.summary import get_summary_version
from cervirisk.clinic.i18n.labels import get_outcome_label
from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.services.precancer import (
    PRECANCER_STAGE,
    check_precancer_model,
    estimate_clinic_precancer_risk,
    is_precancer_model,
)
from cervirisk.clinic.services.scoring import get_model_source
from cervirisk.clinic.services.uploads import parse_upload
from cervirisk.clinic.stores.actor import OPERATOR, Actor
from cervirisk.clinic.stores.transaction import Transaction
from cervirisk.clinic.stores.vault import Vault
from cervirisk.errors import InputError, format_names
from cervirisk.guidance import History, PrecancerRisk, Programme
from cervirisk.model.file import Model, load_model
from cervirisk.model.file_format import BATCH_ROW_COUNT
from cervirisk.vocabulary.questionnaire import EXAMINATIONS, RISK_FACTORS

MAX_MODEL_BYTES = 10_000_000
_OPTIONAL_BUNDLED_MODELS = ("hpv",)
_RISK_FACTOR_NAMES = {item.name for item in RISK_FACTORS}


class ModelInfo(BaseModel):
    id: str
    name: str = ""
    stage: str
    method: str
    outcome: str
    horizon: float | None = None
    time_column: str | None = None
    outcome_of: str
    source: ModelSource
    rows: int
    positives: int
    parent: str | None
    validation: dict[str, Any]
    added: datetime | None = None
    predicts: str = ""
    in_service: bool = False


class ClinicSettings(StoredRecord):
    KIND = "settings"
    id: str = KIND
    programme: Programme = Programme()
    time_zone: str | None = None
    """An IANA name, or None for the server's time zone."""
    contact: ClinicContact = ClinicContact()
    summarised_under: str | None = None
    """The `get_summary_version` of the patient summaries. None forces a rebuild."""
    uploaded: list[ModelInfo] = Field(default_factory=list)
    chosen: dict[str, str] = Field(default_factory=dict)
    """For each stage, the model that an admin activated: an upload's id, or a bundled model's name."""
    served: str | None = None
    """The id of the model that `--model` last named."""

    @property
    def summary_version(self) -> str:
        """The version that summaries must have under these settings."""
        return get_summary_version(self.programme, self.chosen.get(PRECANCER_STAGE))


class UploadedModel(StoredRecord):
    KIND = "model"
    content: str
    """The ONNX file in base64."""


def read_settings(reader: Vault | Transaction) -> ClinicSettings:
    return reader.get(ClinicSettings, ClinicSettings.KIND) or ClinicSettings()


def load_questionnaire_model(path: str | None) -> Model:
    """Load the model that `--model` names, or the bundled one if `path` is None."""
    model = load_model(path or "questionnaire")
    if _get_stage(model) != "questionnaire":
        raise InputError("--model needs a questionnaire model. This one predicts from examination results.")
    _check_servable(model)
    return model


def _try_model(content: bytes) -> None:
    """Load the model `content` and score one batch of missing answers."""
    model = Model(content, "The file")
    model.compute_risks(np.full((BATCH_ROW_COUNT, len(model.card.inputs)), np.nan))


def _get_stage(model: Model) -> str:
    return PRECANCER_STAGE if is_precancer_model(model.card) else model.card.stage


def _check_servable(model: Model) -> None:
    card = model.card
    if is_precancer_model(card):
        check_precancer_model(card)
        return
    allowed_names = _RISK_FACTOR_NAMES | set(EXAMINATIONS if card.stage == "examined" else ())
    if not card.questionnaire or set(card.input_names) - allowed_names:
        unknown_names = [
            name for name in card.input_names if not card.get_item(name) or name not in allowed_names
        ]
        message = _(
            "This model needs inputs that the questionnaire does not ask: {names}. Fit it again without them.",
            names=format_names(unknown_names),
        )
        raise ApiError(422, "unfit_model", message)
    if card.stage == "questionnaire" and card.outcome_of == "referred":
        message = _(
            "This model was fitted on referred women only, so it would overstate everyone else's risk. "
            "Fit it again with --target screen_positive."
        )
        raise ApiError(422, "unfit_model", message)


def _build_model_info(model: Model, added: datetime | None = None) -> ModelInfo:
    card = model.card
    return ModelInfo(
        id=model.id,
        stage=_get_stage(model),
        method=card.method,
        outcome=card.target,
        horizon=card.horizon,
        time_column=card.time_column,
        outcome_of=card.outcome_of,
        source=get_model_source(model),
        rows=card.rows,
        positives=card.positives,
        parent=card.parent,
        validation=card.validation,
        added=added,
    )


def _get_default_name(info: ModelInfo) -> str:
    if info.added:
        return _("Model uploaded on {date}", date=info.added.date().isoformat())
    return _("Model for {outcome}", outcome=get_outcome_label(info.outcome))


class ModelRegistry:
    """Caches the settings and the models in service, so that an anonymous check needs no database."""

    def __init__(self, vault: Vault, default_model: Model) -> None:
        self._vault = vault
        self._default_models = {"questionnaire": default_model, "examined": load_model("examined")}
        self._optional_models = {name: load_model(name) for name in _OPTIONAL_BUNDLED_MODELS}
        self.in_service = dict(self._default_models)
        self.refresh()

    def refresh(self) -> None:
        settings = read_settings(self._vault)
        activated = {stage: self._load_model(model_id) for stage, model_id in settings.chosen.items()}
        self.settings = settings
        self._vault.time_zone = ZoneInfo(settings.time_zone) if settings.time_zone else None
        self.in_service = self._default_models | activated

    def _load_model(self, model_id: str) -> Model:
        if model_id in self._optional_models:
            return self._optional_models[model_id]
        for model in (*self.in_service.values(), *self._list_built_in_models()):
            if model.id == model_id:
                return model
        return Model(b64decode(self._vault.require(UploadedModel, model_id).content))

    def _list_built_in_models(self) -> list[Model]:
        return [*self._default_models.values(), *self._optional_models.values()]

    def estimate_precancer_risk(self, history: History) -> PrecancerRisk | None:
        """Return the risk of precancer, from the clinic's own model if one is in service and covers her."""
        return estimate_clinic_precancer_risk(self.in_service.get(PRECANCER_STAGE), history)

    def record_configured_model(self, model_id: str | None) -> None:
        """Record `--model`. A new one overrides an admin's choice; a restart with the same one does not."""

        def save_settings(transaction: Transaction) -> None:
            settings = read_settings(transaction)
            if settings.served == model_id:
                return
            settings.served = model_id
            if model_id:
                settings.chosen.pop("questionnaire", None)
            transaction.put(settings)
            transaction.add_audit_entry("model.serve", self._default_models["questionnaire"].id)

        self._vault.run_transaction(OPERATOR, save_settings)
        self.refresh()

    def list_models(self) -> list[ModelInfo]:
        """Return the default and bundled models, then the uploaded ones."""
        self.refresh()
        default_infos = [_build_model_info(model) for model in self._list_built_in_models()]
        infos_by_id = {info.id: info for info in (*default_infos, *self.settings.uploaded)}
        active_ids = {model.id for model in self.in_service.values()}
        return [
            info.model_copy(
                update={
                    "name": info.name or _get_default_name(info),
                    "in_service": info.id in active_ids,
                    "predicts": get_outcome_label(info.outcome, info.horizon, info.time_column),
                }
            )
            for info in infos_by_id.values()
        ]

    def _get_model_info(self, model_id: str) -> ModelInfo:
        return next(info for info in self.list_models() if info.id == model_id)

    def add_model(self, actor: Actor, content: bytes, name: str = "") -> ModelInfo:
        """Store the ONNX file `content` without activating it. A repeated upload changes only its `name`."""
        try:
            parse_upload(partial(_try_model, content), "The file")
            model = Model(content, "The file")
        except InputError as error:
            raise ApiError(422, "unfit_model", str(error)) from error
        _check_servable(model)

        def save_model(transaction: Transaction) -> str:
            settings = read_settings(transaction)
            info = next((info for info in settings.uploaded if info.id == model.id), None)
            if info and name in ("", info.name):
                return model.id
            if not info:
                info = _build_model_info(model, self._vault.get_local_time())
                settings.uploaded.append(info)
                transaction.put(UploadedModel(id=model.id, content=b64encode(content).decode()))
            info.name = name
            transaction.put(settings)
            transaction.add_audit_entry("model.add", model.id)
            return model.id

        return self._get_model_info(self._vault.run_transaction(actor, save_model))

    def activate_model(self, actor: Actor, model_id: str) -> ModelInfo:
        """Put an uploaded or default model in service for its stage."""
        model = self._load_model(model_id)
        stage, model_id = _get_stage(model), model.id
        bundled_names = [name for name, bundled in self._optional_models.items() if bundled.id == model_id]

        def save_choice(transaction: Transaction) -> None:
            settings = read_settings(transaction)
            settings.chosen.pop(stage, None)
            if any(info.id == model_id for info in settings.uploaded):
                settings.chosen[stage] = model_id
            elif bundled_names:
                settings.chosen[stage] = bundled_names[0]
            transaction.put(settings)
            transaction.add_audit_entry("model.switch", model_id)

        self._vault.run_transaction(actor, save_choice)
        return self._get_model_info(model_id)

    def deactivate_model(self, actor: Actor, model_id: str) -> ModelInfo:
        """Return the stage of an activated model to its default, which for precancer is NCI's tables."""
        model = self._load_model(model_id)
        stage = _get_stage(model)

        def save_choice(transaction: Transaction) -> None:
            settings = read_settings(transaction)
            if stage in settings.chosen and self._load_model(settings.chosen[stage]).id == model.id:
                del settings.chosen[stage]
                transaction.put(settings)
                transaction.add_audit_entry("model.withdraw", model.id)

        self._vault.run_transaction(actor, save_choice)
        return self._get_model_info(model.id)
