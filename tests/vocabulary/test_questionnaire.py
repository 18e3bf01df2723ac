from cervirisk.vocabulary.aliases import get_item_name
from cervirisk.vocabulary.questionnaire import ITEMS, OUTCOMES, RISK_FACTORS


def test_questionnaire_has_32_risk_factors_and_4_outcomes():
    assert (len(RISK_FACTORS), len(OUTCOMES)) == (32, 4)


def test_every_alias_resolves_to_its_own_item():
    for item in ITEMS.values():
        for alias in (item.name, *item.aliases):
            assert get_item_name(alias) == item.name, alias
