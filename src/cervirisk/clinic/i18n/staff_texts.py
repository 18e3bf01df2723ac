"""The untranslated text that only staff see: actions, the ablation checklist, algorithms and sources of risk."""

from cervirisk.clinic.i18n.language import N_

ACTIONS = {
    "refer_for_biopsy": N_("Refer urgently for a biopsy. Do not ablate."),
    "refer_to_cancer_care": N_("Refer urgently for cancer care."),
    "examine": N_("Examine her with a speculum."),
    "review": N_("Have a clinician review her history."),
    "hpv": N_("Do an HPV test."),
    "via": N_("Do VIA."),
    "cytology": N_("Take a smear."),
    "genotyping": N_("Test for HPV 16 and 18."),
    "colposcopy": N_("Refer for colposcopy."),
    "biopsy": N_("Take a biopsy."),
    "get_result": N_("Get the result, or repeat the test."),
    "ablation": N_("Treat by ablation if she is eligible, or else by excision."),
    "excision": N_("Treat by excision."),
}
ABLATION_CHECKLIST = {
    "no_cancer_suspected": N_("Nothing suggests cancer"),
    "no_glandular_disease": N_("Nothing suggests glandular disease"),
    "zone_fully_visible": N_("The whole transformation zone can be seen"),
    "lesion_fully_visible": N_("The whole lesion can be seen"),
    "lesion_outside_canal": N_("The lesion does not enter the canal"),
    "probe_covers_lesion": N_("The zone is type 1, or a small type 2 that the probe covers"),
}
ALGORITHM_NAMES = {
    1: N_("VIA, then treatment"),
    2: N_("HPV test, then treatment"),
    3: N_("Smear, then colposcopy"),
    4: N_("HPV test, then HPV 16/18; VIA for other types"),
    5: N_("HPV test, then VIA"),
    6: N_("HPV test, then colposcopy"),
    7: N_("HPV test, then smear, then colposcopy"),
}
RISK_TABLES = {
    "screening": N_("US National Cancer Institute, screening table"),
    "surveillance": N_("US National Cancer Institute, surveillance table"),
    "after_colposcopy": N_("US National Cancer Institute, table after colposcopy"),
    "after_treatment": N_("US National Cancer Institute, table after treatment"),
    "histology": N_("Her biopsy"),
    "clinic_cin2": N_("This clinic's own model of CIN2+"),
    "clinic_cin3": N_("This clinic's own model of CIN3+"),
}
APPROXIMATIONS = {
    "no_cytology": N_("no smear"),
    "no_hpv_test": N_("no HPV test"),
    "ungraded": N_("a result with no grade"),
    "genotype": N_("her HPV type"),
    "via": N_("VIA"),
    "dual_stain": N_("dual stain"),
    "colposcopy": N_("her colposcopy"),
    "histology": N_("her biopsy"),
    "history": N_("her earlier results"),
    "hiv": N_("HIV"),
}
