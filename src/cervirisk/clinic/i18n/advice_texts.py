"""The untranslated text of each next step, reason and risk statement, keyed by its code."""

from typing import NamedTuple

from cervirisk.clinic.i18n.language import N_


class ReasonText(NamedTuple):
    """A short `label` for the staff's lists, and for the patient the `advice` and `what_to_say` at the clinic.

    The patient's texts are printed, so they never mention HIV. The step's title is their only instruction.
    """

    label: str
    advice: str
    what_to_say: str | None = None


STEP_TITLES = {
    "see_clinician": N_("See a nurse or doctor"),
    "screen_now": N_("Have a screening test now"),
    "await_result": N_("Collect your test result"),
    "return_later": N_("Come back for your next test"),
    "not_yet": N_("Have your first test later"),
    "screening_complete": N_("You need no more screening tests"),
    "no_screening": N_("You do not need a screening test"),
}
# fmt: off
REASON_TEXTS = {
    "suspected_cancer": ReasonText(
        N_("Cancer suspected or found"),
        N_("One of your results needs a specialist quickly, even if you feel well or have had treatment. A "
           "nurse or doctor will explain it."),
        N_("A test of my cervix was not normal. I need to be seen today.")),
    "symptoms": ReasonText(
        N_("Symptoms"),
        N_("What you feel needs to be looked at, whatever your age or past results. The cause is often easy "
           "to treat."),
        N_("Something feels wrong. Please look at my cervix.")),
    "cancer_care": ReasonText(
        N_("In cancer care"),
        N_("The team that treats your cancer decides which checks you need."),
        N_("When is my next check?")),
    "positive_hpv": ReasonText(
        N_("HPV positive"),
        N_("You have had HPV. It is common, and it is not cancer. Another test or a treatment can stop it "
           "from doing harm."),
        N_("I was told that I have HPV. What do I need next?")),
    "positive_test": ReasonText(
        N_("Abnormal test"),
        N_("One of your tests was not normal. A closer look will show if you need treatment."),
        N_("A test of my cervix was not normal. What do I need next?")),
    "positive_biopsy": ReasonText(
        N_("Abnormal biopsy"),
        N_("Your biopsy was not normal. A nurse or doctor will explain it, and plan your treatment."),
        N_("My biopsy was not normal. What treatment do I need?")),
    "earlier_diagnosis": ReasonText(
        N_("Earlier diagnosis"),
        N_("You were once told that you had precancer or cancer. You need a check to see that all is well now."),
        N_("I once had precancer or cancer of the cervix. Which checks do I need?")),
    "after_treatment": ReasonText(
        N_("Check after treatment"),
        N_("After treatment, a test shows if it worked. Some women need more than one."),
        N_("My cervix was treated. I have come for my check.")),
    "after_triage": ReasonText(
        N_("Repeat test"),
        N_("One test was not normal, and the next was normal. One more test will show if all is well."),
        N_("I was told to have my cervix test again.")),
    "after_low_grade": ReasonText(
        N_("Mild changes, watched"),
        N_("Your test showed small changes. They often go away by themselves. One more test will show if "
           "they have."),
        N_("I was told to have my cervix test again.")),
    "no_cervix": ReasonText(
        N_("No cervix"),
        N_("This test is only for people who have a cervix.")),
    "below_start_age": ReasonText(
        N_("First screening"),
        N_("You are too young to need this test yet."),
        N_("I have come for a test of my cervix.")),
    "two_negatives": ReasonText(
        N_("Screening complete"),
        N_("You are over 50, and your last two tests were normal.")),
    "never_screened": ReasonText(
        N_("No screening result"),
        N_("You should have this test, even if you feel well. It takes a few minutes. It finds changes early, "
           "when they are easy to treat."),
        N_("I have come for a test of my cervix.")),
    "routine": ReasonText(
        N_("Routine screening"),
        N_("Your last test was normal. Having the next one on time finds any new changes early."),
        N_("I have come for a test of my cervix.")),
    "result_pending": ReasonText(
        N_("Result awaited"),
        N_("Your result should be ready by then. If it is not, the clinic can do the test again."),
        N_("I have come for the result of my cervix test.")),
    "result_unknown": ReasonText(
        N_("No clear result"),
        N_("We do not know if your last test was normal. The clinic can find the result, or do the test again."),
        N_("I do not have a clear result for my cervix test. Can you find it, or test me again?")),
    "colposcopy_inconclusive": ReasonText(
        N_("No clear colposcopy result"),
        N_("Your colposcopy has no clear result yet. A nurse or doctor needs to find the result, or look again."),
        N_("I had a colposcopy, and I do not have a clear result.")),
    "biopsy_pending": ReasonText(
        N_("Biopsy result awaited"),
        N_("Your biopsy result should be ready by then. If it is not, a nurse or doctor needs to see you."),
        N_("I have come for the result of my biopsy.")),
    "biopsy_inconclusive": ReasonText(
        N_("No clear biopsy result"),
        N_("Your biopsy has no clear result yet. A nurse or doctor needs to find the result, or look again."),
        N_("I had a biopsy, and I do not have a clear result.")),
}
WITHHELD_STATEMENTS = {
    "symptoms": N_("There is no estimate, because symptoms need an examination and no number can replace one."),
    "needs_clinician": N_("There is no estimate, because your results or diagnosis say more than a number can."),
    "past_treatment": N_("There is no estimate, because it does not apply after treatment of the cervix."),
    "positive_hpv_or_via": N_("There is no estimate, because it cannot take account of a positive HPV or VIA test."),
    "no_cervix": N_("There is no estimate, because it applies only to people who have a cervix."),
    "age": N_("There is no estimate, because too few of the patients behind it were your age."),
    "too_few_answers": N_("There is no estimate, because most of the questions were skipped."),
}
# fmt: on
RISK_STATEMENTS = {
    "hospital": N_("{share} similar patients of one hospital had {outcome}."),
    "survey": N_("{share} similar women in a survey in the United States had {outcome}."),
    "local": N_("{share} similar patients of one screening service had {outcome}."),
    "simulated": N_(
        "{share} similar simulated patients had {outcome}. This model is for demonstration only."
    ),
}
