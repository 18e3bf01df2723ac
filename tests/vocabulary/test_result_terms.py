import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cervirisk.vocabulary.result_terms import (
    AmbiguousResultError,
    ParsedResult,
    get_result_rank,
    infer_graded_kind,
    parse_hiv_status,
    parse_result_text,
)
from cervirisk.vocabulary.results import GRADES, RESULT_KINDS, TREATMENT_METHODS, validate_result

# fmt: off
TEXTS = {
    ("cytology", "negative", None): ["NILM", "Negative for intraepithelial lesion or malignancy (NILM)", "Normal",
        "Negativo para lesão intraepitelial ou malignidade", "Absence de lésion intra-épithéliale ou de malignité"],
    ("cytology", "inadequate", None): ["Unsatisfactory for evaluation", "Muestra insatisfactoria"],
    ("cytology", "positive", "asc_us"): ["ASCUS", "Atypical squamous cells of undetermined significance (ASC-US)"],
    ("cytology", "positive", "lsil"): ["Lesión intraepitelial de bajo grado", "LSIL with inflammation"],
    ("cytology", "positive", "asc_h"): ["ASC-H", "Atypical squamous cells, cannot exclude HSIL"],
    ("cytology", "positive", "hsil"): ["LIE-AG", "HSIL+", "Lésion malpighienne intra-épithéliale de haut grade"],
    ("biopsy", "negative", None): ["no CIN", "Chronic cervicitis", "benigno"],
    ("biopsy", "positive", None): ["CIN", "abnormal"],
    ("biopsy", "positive", "cin1"): ["NIC I", "LSIL (CIN 1)"],
    ("biopsy", "positive", "cin2"): ["CINII", "HSIL", "CIN 1/2"],
    ("biopsy", "positive", "cin3"): ["CIN II-III", "HSIL (CIN3)", "carcinoma in situ", "CIN2/3",
        "CIN 3 with glandular involvement"],
    ("biopsy", "positive", "ais"): ["Adenocarcinoma in situ", "CIN3 and AIS"],
    ("biopsy", "positive", "cancer"): ["Invasive squamous cell carcinoma", "Carcinome épidermoïde invasif",
        "CIN3, microinvasive", "Adenocarcinoma in situ and invasive", "carcinoma in situ e invasor",
        "Moderately differentiated squamous cell carcinoma", "Non-keratinising SCC", "Adenosquamous carcinoma",
        "Well-differentiated adenocarcinoma, endocervical type", "Carcinoma escamoso poco diferenciado"],
    ("cytology", "positive", "cancer"): ["HSIL, suspicious for invasion", "HSIL, invasive", "Suspicious"],
    ("colposcopy", "positive", "suspected_cancer"): ["Suspicious", "High grade, suspected cancer"],
    ("via", "positive", "suspected_cancer"): ["Suspicious for cancer", "Sospecha de cáncer", "suspeita de câncer"],
    ("via", "negative", None): ["VIA-", "IVAA negativa", "-ve", "VIA -"],
    ("via", "positive", None): ["VIA+", "+ve", "VIA - positive", "VIA-positive"],
    ("colposcopy", "positive", "high"): ["High grade", "Grado 2"],
    ("hpv", "negative", None): ["NEG HR HPV", "HR HPV not detected", "non réactif", "NEG 16; NEG 18; NEG other HR",
        "16, 18 and other HR not detected"],
    ("hpv", "inadequate", None): ["Invalid", "NEG HPV16; NEG HPV18; Invalid Other HR HPV"],
}
TYPES = {
    (): ["POS HR HPV", "reactive", "High risk"],
    ("16",): ["POS HPV16; NEG HPV18", "Positive (HPV 16)", "HPV-16", "16.0", "HPV16 detected, HPV18 not detected",
        "NEG HPV18 POS HPV16", "HPV16: positive HPV18: negative", "POS 16, 18 NEG", "16; NEG 18"],
    ("16", "18"): ["16,18", "VPH 18 y 16", "positive for 16, 18", "16, 18 positive"],
    ("18",): ["HPV16-, HPV18+"],
    ("18/45",): ["HPV 18_45 POS"],
    ("other",): ["Other HR HPV Positive", "HPV positive, 16/18 negative", "non-16/18", "otros de alto riesgo"],
}
# fmt: on


@pytest.mark.parametrize(("expected", "texts"), TEXTS.items())
def test_text_gives_its_result_and_grade(expected, texts):
    kind, result, grade = expected
    assert {text: parse_result_text(kind, text) for text in texts} == dict.fromkeys(
        texts, ParsedResult(result, grade)
    )


@pytest.mark.parametrize(("types", "texts"), TYPES.items())
def test_text_gives_its_genotypes(types, texts):
    expected = ParsedResult("positive", types=types)
    assert {text: parse_result_text("hpv", text) for text in texts} == dict.fromkeys(texts, expected)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("hpv", "NEG HPV16"),
        ("hpv", "Negative (16, 18)"),
        ("hpv", "HPV 16/18 not detected"),
        ("hpv", "Other HR negative"),
        ("hpv", "6, 11"),
        ("hpv", "negative; 16 positive"),
        ("hpv", "positive/negative"),
        ("cytology", "HSIL?"),
        ("cytology", "LSIL or HSIL"),
        ("cytology", "negative for HSIL"),
        ("biopsy", "suspicious for invasion"),
        ("biopsy", "CIN3, suspected microinvasive"),
        ("cytology", "suspicious for HSIL"),
        ("colposcopy", "suspected CIN1"),
        ("treatment", "LEEP?"),
    ],
)
def test_ambiguous_text_is_rejected(kind, text):
    with pytest.raises(AmbiguousResultError):
        parse_result_text(kind, text)


@pytest.mark.parametrize(
    "text", ["yes", "no", "0", "1", "-", "", "?", "not positive", "no cancer", "<CIN1", "99"]
)
def test_unknown_text_is_no_result(text):
    assert {parse_result_text(kind, text) for kind in RESULT_KINDS} == {None}


def test_treatment_text_gives_its_method_unless_it_is_only_planned():
    assert parse_result_text("treatment", "Ablação térmica").method == "thermal_ablation"
    assert parse_result_text("treatment", "LEEP/LLETZ").method == "excision"
    assert not parse_result_text("treatment", "Referred for LEEP").is_done
    assert parse_result_text("treatment", "for LEEP") is None


def test_every_stored_code_parses_as_itself():
    for kind, grades in GRADES.items():
        ranks = [get_result_rank(kind, parse_result_text(kind, text)) for text in ("negative", *grades)]
        assert ranks == list(range(len(grades) + 1))
    for method in TREATMENT_METHODS:
        assert parse_result_text("treatment", method).method == method


def test_hiv_status():
    assert [parse_hiv_status(text) for text in ("HIV+", "non-reactive", "refused")] == [True, False, None]


def test_the_scale_is_inferred_from_the_values():
    assert infer_graded_kind(["NILM", "ASC-US", "carcinoma"]) == "cytology"
    assert infer_graded_kind(["negative", "positive", "suspected cancer"]) == "via"
    assert infer_graded_kind(["negative", "positive"]) is None
    assert infer_graded_kind(["normal", "cancer"]) is None
    assert infer_graded_kind(["HSIL", "north"]) is None


def test_a_laboratory_export_is_parsed(samples_directory):
    with (samples_directory / "faults" / "reg_cobas.csv").open(encoding="utf-8") as file:
        texts = [row["HPV"] for row in csv.DictReader(file) if row["HPV"] != "NEG HPV16"]
    assert [parse_result_text("hpv", text).result == "negative" for text in texts] == [
        text in ("NEG HR HPV", "HR HPV not detected") for text in texts
    ]


words = st.sampled_from(
    ["POS", "NEG", "HPV", "16", "18/45", "other", "HR", ";", ",", "+", "HSIL", "CIN2", "invalid"]
)


@given(st.sampled_from(RESULT_KINDS), st.lists(words, max_size=6))
def test_a_parsed_result_is_valid_and_never_negative_if_any_word_is_positive(kind, text_words):
    try:
        parsed = parse_result_text(kind, " ".join(text_words))
    except AmbiguousResultError:
        return
    if parsed:
        validate_result(kind, parsed.result, types=parsed.types, grade=parsed.grade, method=parsed.method)
        assert parsed.result != "negative" or not {"POS", "+", "HSIL", "CIN2"} & set(text_words)


@pytest.mark.parametrize("kind", ["cytology", "colposcopy", "biopsy"])
def test_benign_finding_does_not_make_ungraded_lesion_negative(kind):
    for text in (
        "SIL with atrophy",
        "Squamous intraepithelial lesion, chronic cervicitis",
        "LIE con inflamación",
    ):
        assert parse_result_text(kind, text) is None
    for text in ("Negative for intraepithelial lesion, inflammation", "Squamous metaplasia", "Benign lesion"):
        assert parse_result_text(kind, text).result == "negative"
    with pytest.raises(AmbiguousResultError):
        parse_result_text(kind, "Suspected SIL")


@pytest.mark.parametrize("text", ["No evidence of malignancy", "Endocervical polyp"])
def test_wording_that_does_not_exclude_cin_is_no_negative_biopsy(text):
    assert parse_result_text("biopsy", text) is None
