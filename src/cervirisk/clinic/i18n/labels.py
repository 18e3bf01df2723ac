"""Labels for symptoms, circumstances, results and outcomes, shared by the forms, the API and FHIR."""

from cervirisk.clinic.i18n.language import N_, _, format_duration
from cervirisk.vocabulary import results
from cervirisk.vocabulary.horizons import detect_time_unit, format_horizon

SYMPTOMS = {
    "bleeding_after_sex": N_("Bleeding after sex"),
    "bleeding_between_periods": N_("Bleeding between periods"),
    "bleeding_after_menopause": N_("Bleeding after the menopause"),
    "unusual_discharge": N_("Unusual or bad-smelling discharge"),
    "pelvic_pain": N_("Lasting pain in the pelvis, back or legs"),
    "weight_loss": N_("Losing weight without trying"),
    "other": N_("Another symptom that needs a check"),
}
SYMPTOMS_QUESTION = N_("Do you have any of these?")
CIRCUMSTANCES = {
    "pregnant": N_("Are you pregnant?"),
    "hysterectomy": N_("Have you had a hysterectomy that removed your cervix?"),
    "in_cancer_care": N_("Are you being treated or followed up for cervical cancer?"),
}
RESULT_KINDS = {
    "hpv": N_("HPV test"),
    "via": N_("VIA (vinegar test)"),
    "cytology": N_("Smear (cytology)"),
    "dual_stain": N_("Dual stain (p16/Ki-67)"),
    "colposcopy": N_("Colposcopy"),
    "schiller": N_("Iodine test (Schiller)"),
    "biopsy": N_("Biopsy"),
    "unknown": N_("A test whose name is not known"),
    "treatment": N_("Treatment of the cervix"),
}
RESULT_VALUES = {
    "negative": N_("Negative (normal)"),
    "positive": N_("Positive (abnormal)"),
    "inadequate": N_("Unclear (inadequate)"),
    "pending": N_("Result awaited"),
    "unknown": N_("Result not known"),
}
GRADE_LABELS = {
    "asc_us": N_("ASC-US (borderline changes)"),
    "lsil": N_("LSIL (low grade)"),
    "asc_h": N_("ASC-H (high grade not ruled out)"),
    "agc": N_("AGC (atypical glandular cells)"),
    "hsil": N_("HSIL (high grade)"),
    "low": N_("Low grade"),
    "high": N_("High grade"),
    "cin1": N_("CIN1"),
    "cin2": N_("CIN2"),
    "cin3": N_("CIN3"),
    "ais": N_("AIS (adenocarcinoma in situ)"),
    "suspected_cancer": N_("Suspected cancer"),
    "cancer": N_("Cancer"),
}
GRADES = {kind: {grade: GRADE_LABELS[grade] for grade in grades} for kind, grades in results.GRADES.items()}
HPV_TYPES = {name: name for name in results.HPV_TYPES} | {"other": N_("Other high-risk type")}
TREATMENT_METHODS = {
    "cryotherapy": N_("Cryotherapy (freezing)"),
    "thermal_ablation": N_("Thermal ablation (heat)"),
    "excision": N_("Excision (LEEP or cone)"),
    "hysterectomy": N_("Hysterectomy"),
    "other": N_("Another method"),
}
EXAMINATION_FINDINGS = {
    "normal": N_("Normal"),
    "other_condition": N_("Treated for something else"),
    "suspected_cancer": N_("Suspected cancer"),
}
OUTCOMES = {
    "biopsy": N_("an abnormal biopsy"),
    "screen_positive": N_("a positive screening test"),
    "hpv": N_("a high-risk HPV infection"),
    "hpv_result": N_("a high-risk HPV infection"),
    "cin2_plus": N_("CIN2 or worse on a biopsy"),
    "cin3_plus": N_("CIN3 or worse on a biopsy"),
    "cytology": N_("an abnormal smear"),
    "schiller": N_("an abnormal iodine test"),
    "hinselmann": N_("an abnormal colposcopy"),
}


def get_outcome_label(target: str, horizon: float | None = None, time_column: str | None = None) -> str:
    """Return the translated label of a model's `target`, or the quoted name if it has none, and any `horizon`."""
    label = _(OUTCOMES[target]) if target in OUTCOMES else f'"{target}"'
    if horizon is None or time_column is None:
        return label
    unit = detect_time_unit(time_column)
    duration = (
        format_duration(horizon, unit.removesuffix("s")) if unit else format_horizon(horizon, time_column)
    )
    return _("{outcome} within {duration}", outcome=label, duration=duration)
