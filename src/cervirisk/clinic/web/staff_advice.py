"""Render what only staff are told: the specific next action, and the risk of precancer with its source."""

from typing import Any

from pydantic import BaseModel, Field

from cervirisk.clinic.i18n.language import _
from cervirisk.clinic.i18n.staff_texts import ABLATION_CHECKLIST, ACTIONS, APPROXIMATIONS, RISK_TABLES
from cervirisk.guidance import ABLATION_CRITERIA, PrecancerRisk


class ActionView(BaseModel):
    code: str = Field(description=f"One of {', '.join(ACTIONS)}.")
    text: str
    deferred: bool = Field(description="She is pregnant, so this treatment waits until after the birth.")
    checklist: list[str] = Field(description="For ablation, the conditions that must all hold.")


class StaffAdviceView(BaseModel):
    """The fields that a list row and a chart share."""

    action: ActionView | None = Field(description="What to do when her next step is due.")
    precancer_risk: float | None = Field(
        description="The immediate risk of `precancer_outcome`, 0 to 1, from recorded and reported results."
    )
    precancer_outcome: str | None = Field(
        description="cin3_plus, or cin2_plus from a clinic's own model of it."
    )
    precancer_source: str | None = Field(description="The table and row, and what is approximated.")
    precancer_approximate: bool = Field(description="The risk is derived, and is not a published figure.")


def _build_action_view(action: str, *, deferred: bool, pregnant: bool) -> ActionView:
    text = _(ACTIONS[action])
    if deferred:
        text = _("She is pregnant: do not treat now. After the birth: {action}", action=text)
    elif pregnant:
        text = _("{action} She is pregnant: tell whoever sees her.", action=text)
    checklist = [_(ABLATION_CHECKLIST[name]) for name in ABLATION_CRITERIA] if action == "ablation" else []
    return ActionView(code=action, text=text, deferred=deferred, checklist=checklist)


def _describe_source(precancer: PrecancerRisk) -> str:
    table = _(RISK_TABLES[precancer.table])
    source = f"{table}: {precancer.row}." if precancer.row else f"{table}."  # no table has a row for VIA
    if not precancer.is_approximate:
        return source
    reasons = ", ".join(_(APPROXIMATIONS[name]) for name in precancer.approximations)
    return _("{source} Approximate, to allow for: {reasons}.", source=source, reasons=reasons)


def build_staff_fields(
    action: str | None, precancer: PrecancerRisk | None, *, deferred: bool, pregnant: bool
) -> dict[str, Any]:
    """Return the fields of `StaffAdviceView` in the current language."""
    return {
        "action": _build_action_view(action, deferred=deferred, pregnant=pregnant) if action else None,
        "precancer_risk": precancer.risk if precancer else None,
        "precancer_outcome": precancer.outcome if precancer else None,
        "precancer_source": _describe_source(precancer) if precancer else None,
        "precancer_approximate": bool(precancer and precancer.is_approximate),
    }
