import pytest

from cervirisk.vocabulary.results import GRADES, HPV_TYPES, InvalidResultError, validate_result


def test_every_listed_grade_and_type_is_valid():
    for kind, grades in GRADES.items():
        for grade in grades:
            assert validate_result(kind, "positive", grade=grade) is None
    assert validate_result("hpv", "positive", types=[*HPV_TYPES, "31/33/35/52/58"]) is None


@pytest.mark.parametrize(
    ("kind", "result", "details", "expected_field"),
    [
        ("hpv", None, {}, "result"),
        ("treatment", "positive", {}, "result"),
        ("cytology", "negative", {"grade": "hsil"}, "grade"),
        ("cytology", "positive", {"grade": "cin2"}, "grade"),
        ("hpv", "positive", {"grade": "high"}, "grade"),
        ("hpv", "negative", {"types": ["16"]}, "types"),
        ("via", "positive", {"types": ["16"]}, "types"),
        ("hpv", "positive", {"types": ["HPV16"]}, "types"),
        ("hpv", "positive", {"types": ["16"] * 41}, "types"),
        ("biopsy", "positive", {"method": "excision"}, "method"),
        ("treatment", None, {"finding": "normal"}, "finding"),
        ("via", "negative", {"remark": "x" * 501}, "remark"),
    ],
)
def test_an_inconsistent_result_is_rejected_with_its_field(kind, result, details, expected_field):
    with pytest.raises(InvalidResultError) as raised:
        validate_result(kind, result, **details)
    assert raised.value.field == expected_field
