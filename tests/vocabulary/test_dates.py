from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cervirisk.vocabulary.dates import PartialDate

iso_texts = st.builds(lambda day, length: day.isoformat()[:length], st.dates(), st.sampled_from([4, 7, 10]))


@given(iso_texts, iso_texts)
def test_partial_dates_round_trip_and_sort_as_their_text(first, second):
    assert str(PartialDate.parse(first)) == first
    assert (PartialDate.parse(first) < PartialDate.parse(second)) == (first < second)


@given(iso_texts, st.dates())
def test_a_period_holds_exactly_the_days_with_its_prefix(text, day):
    period = PartialDate.parse(text)
    assert (period.first_day <= day <= period.last_day) == day.isoformat().startswith(text)


def test_only_a_full_date_has_an_exact_day():
    exact_days = [PartialDate.parse(text).exact_day for text in ("2024", "2024-02", "2024-02-29")]
    assert exact_days == [None, None, date(2024, 2, 29)]


@pytest.mark.parametrize(
    "text", ["", "24", "0000", "2024-00", "2024-13", "2023-02-29", "2024-01-00", "2024-1"]
)
def test_invalid_text_is_rejected(text):
    with pytest.raises(ValueError, match=r"must be|out of range"):
        PartialDate.parse(text)
