"""The matcher's verdict on pairs of women, and the work that it does in a large register."""

from datetime import date, timedelta

import pytest

from cervirisk.clinic.domain import matcher as matcher_module
from cervirisk.clinic.domain.ages import compute_latest_birth_date
from cervirisk.clinic.domain.details import PatientDetails
from cervirisk.clinic.domain.identity import build_identity
from cervirisk.clinic.domain.matcher import IdentityMatcher
from cervirisk.clinic.domain.search import parse_birth_dates

BORN = {"birth_date": "1984-05-17"}
PHONE = {"phone": "+254 712 345678"}


def describe(name, age=None, patient_id="", **fields):
    born = age and compute_latest_birth_date(age, date(2026, 6, 1))
    return build_identity(PatientDetails(name=name, **fields), born, patient_id)


def get_verdict(known, typed, **options):
    return IdentityMatcher([known._replace(patient_id="known")], **options).match(typed).verdict


@pytest.mark.parametrize(
    ("name", "other_name", "expected"),
    [
        ("Łucja Wójcik", "WOJCIK, Lucja", "same"),
        ("Đặng Thị Hương", "Huong Thi Dang", "same"),
        ("Mary Ng\u2019ang\u2019a", "Mary Nganga", "same"),
        ("王芳", "王 芳", "same"),
        ("김민지", "민지 김", "same"),
        ("김민지", "김지민", "possible"),
        ("王丽华", "王华丽", "possible"),
        ("Ana María Soto", "María Ana Soto", "possible"),
        ("Nguyễn Thúy", "Nguyễn Thủy", "possible"),
        ("मीना देवी", "मोना देवी", "possible"),
        ("Yesenia López", "Jesenia Lopez", "possible"),
        ("Ana María Soto", "Ana Soto", "possible"),
        ("Mary Ann Otieno", "Maryann Otieno", "possible"),
        ("कमला यादव", "Kamala Yadav", "possible"),
        ("فَاطِمَة حسن", "فاطمة حسن", "possible"),
        ("Alice Kamau", "Susan Kamau", "different"),
        ("Patient 12", "Patient 13", "different"),
    ],
)
def test_names_with_one_birth_date(name, other_name, expected):
    first, second = describe(name, **BORN), describe(other_name, **BORN)
    assert get_verdict(first, second) == get_verdict(second, first) == expected


@pytest.mark.parametrize(
    ("known", "typed", "expected"),
    [
        (describe("मीना देवी", 35), describe("मोना देवी", 35), "different"),
        (describe("रीता नमुना", 40), describe("तारा नमुना", 41), "different"),
        (describe("Ana Soto", 40), describe("Ana Soto", 41), "possible"),
        (describe("Ana Soto", 40), describe("Ana Soto", 58), "different"),
        (describe("Yesenia López", 40), describe("Jesenia López", 40), "possible"),
        (describe("Alice Kamau", 40, number="204"), describe("Susan Kamau", 40, number="204"), "possible"),
        (describe("Ana Soto", 40, number="४०७१"), describe("Ana Soto", 41, number="04071"), "same"),
        (describe("Ana Soto", 40, number="9"), describe("Ana Soto", 62, number="9"), "possible"),
        (describe("Ana Soto", 40, number="1/23"), describe("Bea Luna", 40, number="12/3"), "different"),
        (describe("1/23", 40, number="1/23"), describe("123", 40, number="123"), "possible"),
        (describe("Ana Soto", 40, number="1/23"), describe("01-23", 40, number="01-23"), "same"),
        (describe("Ana Soto", 40, number="N/A"), describe("Bea Luna", 40, number="n/a"), "different"),
        (describe("Ana Soto", number="1", **BORN), describe("Ana Soto", number="2", **BORN), "possible"),
        (describe("Ana Soto", **BORN, **PHONE), describe("Bea Luna", **BORN, phone="٠٧١٢٣٤٥٦٧٨"), "possible"),
        (
            describe("Ana Soto", **BORN, **PHONE),
            describe("Ana Soto", **BORN, phone="0733 111222"),
            "possible",
        ),
        (describe("Ana Soto", 40, **PHONE), describe("Bea Soto", 46, **PHONE), "different"),
        (
            describe("Ana Soto", birth_date="1984-01-01"),
            describe("Ana Soto", birth_date="1984-01-01"),
            "possible",
        ),
        (
            describe("Ana Soto", birth_date="1984", number="5"),
            describe("Ana Soto", number="5", **BORN),
            "same",
        ),
        (describe("Ana Soto", birth_date="1974-05-17"), describe("Ana Soto", **BORN), "possible"),
    ],
)
def test_other_fields(known, typed, expected):
    assert get_verdict(known, typed) == expected


def test_a_registers_own_numbers_tell_namesakes_apart():
    first, second = describe("Ana Soto", 40, number="1"), describe("Ana Soto", 40, number="2")
    assert get_verdict(first, second) == "possible"
    assert get_verdict(first, second, trust_numbers=True) == "different"


def test_a_match_is_not_certain_if_another_patient_fits_or_has_her_number():
    ana = describe("Ana Soto", patient_id="ana", **BORN)
    typed = describe("Ana Soto", number="7", **BORN)
    assert IdentityMatcher([ana]).match(typed).patient_id == "ana"
    for rival in (ana._replace(patient_id="twin"), describe("Bea Luna", 30, "bea", number="7")):
        result = IdentityMatcher([ana, rival]).match(typed)
        assert (result.verdict, result.patient_id, len(result.candidates)) == ("possible", None, 2)


@pytest.mark.parametrize("birth_date_count", [1, 9000])
def test_namesakes_need_few_comparisons_each(monkeypatch, birth_date_count):
    comparisons = []
    compare = matcher_module.compare_identities
    monkeypatch.setattr(
        matcher_module,
        "compare_identities",
        lambda *pair, **options: comparisons.append(1) or compare(*pair, **options),
    )
    births = (date(1960, 2, 3) + timedelta(days=index * 7 % birth_date_count) for index in range(3000))
    identities = [
        describe("Sunita Devi", patient_id=str(index), number=f"A{index}", birth_date=str(born))
        for index, born in enumerate(births)
    ]
    matcher = IdentityMatcher(trust_numbers=True)
    matcher.expect_identities(identities)
    for identity in identities:
        assert matcher.match(identity).verdict != "same"
        matcher.add(identity)
    assert len(comparisons) < 10 * len(identities)  # comparing every pair would take 1,500 each
    assert matcher.match(identities[1234]._replace(patient_id="")).patient_id == "1234"


@pytest.mark.parametrize(
    "text",
    [
        "17/5/1984",
        "5-17-84",
        "1984.05.17",
        "17051984",
        "17 May 1984",
        "May 17th, 1984",
        "17 de mayo de 1984",
        "17mai84",
    ],
)
def test_a_birth_date_as_people_type_it(text):
    birth_dates, remainder = parse_birth_dates(f"Ana {text}")
    assert ("1984-05-17" in birth_dates, remainder) == (True, "Ana ")
