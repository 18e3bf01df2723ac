"""Render a verdict's next step as translated instructions: what to do, when, where, and what to say there."""

from collections.abc import Iterator
from datetime import date

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.verdicts import Verdict
from cervirisk.clinic.i18n.advice_texts import REASON_TEXTS, STEP_TITLES
from cervirisk.clinic.i18n.glossary import find_terms
from cervirisk.clinic.i18n.labels import RESULT_KINDS
from cervirisk.clinic.i18n.language import N_, _, format_long_date, format_months
from cervirisk.guidance import NextStep
from cervirisk.guidance.steps import StepCode, StepReason
from cervirisk.vocabulary.results import SCREENING_TESTS

_IMMEDIATE_STEP_CODES = ("see_clinician", "screen_now")
_URGENT_REASONS = ("suspected_cancer", "symptoms")
TERMS_DESCRIPTION = "The keys of the clinical terms in the text, which the app explains."


class NextStepView(BaseModel):
    code: StepCode
    reason: StepReason
    due: date | None = Field(description="Today if the step is due now; null if no more screening is needed.")
    since: date | None = Field(description="The original due date, if it has passed.")
    treat_by: date | None
    interval_months: int | None = Field(description="The programme's interval, from which `due` is counted.")
    title: str
    when: str | None
    where: str | None = Field(description="In general terms. GET /contact returns this clinic's address.")
    what_to_say: str | None
    advice: str
    terms: tuple[str, ...] = Field(description=TERMS_DESCRIPTION)


class InstructionView(BaseModel):
    """One instruction besides the next step."""

    title: str
    text: str
    terms: tuple[str, ...] = Field(description=TERMS_DESCRIPTION)
    is_private: bool = Field(description="It discloses one of her answers, so it is not printed.")


class StepAdviceView(BaseModel):
    """The next step, with any further instructions."""

    next_step: NextStepView
    next_step_if_hiv: NextStepView | None = Field(description="Set if the HIV status is unknown.")
    instructions: list[InstructionView]
    notes: list[str] = Field(description="Each of `instructions` as one string.")
    rules: str


def _format_due_date(step: NextStep) -> str | None:
    if step.due is None:
        return None
    if step.reason == "cancer_care":
        return _("As your cancer team advises")
    if step.reason in _URGENT_REASONS or step.high_grade:
        return _("Go today")
    if step.since and step.code == "screen_now":
        return _("Now. It has been due since {date}", date=format_long_date(step.since))
    if step.code == "see_clinician":
        return _("Go today, or as soon as you can")
    if step.code == "screen_now":
        return _("Now. Go this week if you can")
    if step.code == "await_result":
        return _("By {date}", date=format_long_date(step.due))
    if step.start_age:
        return _("When you turn {age}", age=step.start_age)
    return format_long_date(step.due)


def _describe_location(step: NextStep) -> str:
    if step.reason == "cancer_care":
        return _("Where you get your cancer care")
    if step.code == "await_result":
        return _("The clinic that did your test")
    return _("Your nearest clinic or health centre")


def _build_step_view(step: NextStep) -> NextStepView:
    """Render `step`, with the test and the interval that the programme's algorithm gives."""
    title = STEP_TITLES[step.code]
    texts = REASON_TEXTS[step.reason]
    sentences = [_(texts.advice)]
    test_label = ""
    if step.code != "see_clinician" and step.action in SCREENING_TESTS:
        test_label = RESULT_KINDS[step.action]
        sentences.append(_("Your next test: {test}.", test=_(test_label)))
    if step.interval_months and step.code not in _IMMEDIATE_STEP_CODES:
        interval = format_months(step.interval_months)
        sentences.append(_("It is due {interval} after your last test or treatment.", interval=interval))
    return NextStepView(
        **vars(step),
        title=_(title),
        when=_format_due_date(step),
        where=_describe_location(step) if step.due else None,
        what_to_say=_(texts.what_to_say) if texts.what_to_say else None,
        advice=" ".join(sentences),
        terms=find_terms(title, texts.advice, texts.what_to_say or "", test_label),
    )


def _build_instruction(title: str, text: str, *, is_private: bool = False, **values: str) -> InstructionView:
    """Translate `title` and `text`, and substitute `values` for their placeholders."""
    return InstructionView(
        title=_(title, **values), text=_(text, **values), terms=find_terms(title, text), is_private=is_private
    )


def _build_hiv_instructions(verdict: Verdict, hiv_step: NextStep) -> Iterator[InstructionView]:
    instruction = _build_instruction(
        N_("Ask for an HIV test if you do not know if you have HIV"),
        N_("Women living with HIV start screening at 25."),
        is_private=True,
    )
    if months := verdict.hiv_interval_months:
        instruction.text += " " + _("They repeat it every {interval}.", interval=format_months(months))
    yield instruction
    if (hiv_step.code, hiv_step.due) != (verdict.step.code, verdict.step.due):
        yield InstructionView(
            title=f"{_('If you have HIV:')} {_(STEP_TITLES[hiv_step.code])}",
            text=_format_due_date(hiv_step) or _(REASON_TEXTS[hiv_step.reason].advice),
            terms=(),
            is_private=True,
        )


def _build_instructions(verdict: Verdict) -> Iterator[InstructionView]:
    step = verdict.step
    if verdict.referral:
        yield _build_instruction(
            N_("Tell them about your earlier results"), REASON_TEXTS[verdict.referral.reason].advice
        )
    treat_by = (verdict.referral or step).treat_by
    if treat_by and step.due and treat_by >= step.due:
        yield _build_instruction(
            N_("Do not put off treatment"),
            N_("If you need treatment, it should be done by {date}."),
            date=format_long_date(treat_by),
        )
    if verdict.pregnant and step.code in _IMMEDIATE_STEP_CODES:
        yield _build_instruction(
            N_("Say that you are pregnant"),
            N_("Treatment of precancer usually waits until after the birth."),
            is_private=True,
        )
    if verdict.step_if_hiv:
        yield from _build_hiv_instructions(verdict, verdict.step_if_hiv)
    if step.reason == "below_start_age":
        yield _build_instruction(
            N_("Ask about the HPV vaccine"), N_("It is an injection that helps to prevent cancer.")
        )
    if step.reason == "no_cervix":
        yield _build_instruction(
            N_("Ask a nurse or doctor if you are not sure"),
            N_(
                "You may still need tests if your cervix was left in, or was taken out for precancer or cancer."
            ),
        )
    if step.code != "see_clinician":
        yield _build_instruction(
            N_("If something feels wrong, see a nurse or doctor today"),
            N_(
                "Go if you bleed when you should not, have bad-smelling fluid from the vagina, or have pain "
                "that does not go away."
            ),
        )


def build_step_advice_view(verdict: Verdict) -> StepAdviceView:
    """Render the steps of `verdict` in the current language."""
    instructions = list(_build_instructions(verdict))
    return StepAdviceView(
        next_step=_build_step_view(verdict.step),
        next_step_if_hiv=_build_step_view(verdict.step_if_hiv) if verdict.step_if_hiv else None,
        instructions=instructions,
        notes=[f"{instruction.title}. {instruction.text}" for instruction in instructions],
        rules=verdict.rules,
    )
