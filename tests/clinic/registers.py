"""A clinic's spreadsheet of simulated women."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import cervirisk
from cervirisk.clinic.domain.forms import ASKED_ITEMS

GIVEN_NAMES = [
    "Amara",
    "Beatriz",
    "Carmen",
    "Dalia",
    "Elena",
    "Fatima",
    "Grace",
    "Halima",
    "Irene",
    "Lucia",
    "Marta",
]
SYLLABLES = [consonant + vowel for consonant in "bdlmnrstv" for vowel in "aeio"]


def simulate_register(row_count, seed=0):
    """Simulate one visit per woman over six years: most had an HPV test, and most positives a biopsy or treatment."""
    rng, women = np.random.default_rng(seed), cervirisk.simulate(row_count, seed=seed)
    today = date.today()
    visits = [today - timedelta(days=int(days)) for days in rng.integers(1, 2200, row_count)]
    is_tested = rng.random(row_count) < 0.9
    is_positive = is_tested & (rng.random(row_count) < np.minimum(3 * women["true_risk"].to_numpy(), 0.9))
    has_returned = is_positive & (rng.random(row_count) < 0.8)
    is_abnormal = has_returned & (rng.random(row_count) < 0.5)

    def shift_visit_dates(mask, days):
        return [
            min(day + timedelta(days=days), today) if is_selected else None
            for day, is_selected in zip(visits, mask, strict=True)
        ]

    def build_result_column(done, positive):
        return [
            ("positive" if is_positive else "negative") if is_done else None
            for is_done, is_positive in zip(done, positive, strict=True)
        ]

    surnames = ["".join(parts).title() for parts in rng.choice(SYLLABLES, (row_count, 3))]
    return pl.DataFrame(
        {
            "Name": [
                f"{given} {family}"
                for given, family in zip(rng.choice(GIVEN_NAMES, row_count), surnames, strict=True)
            ],
            "Record number": [f"S{seed}-{index + 1}" for index in range(row_count)],
            "Phone": [f"555 {index:07}" for index in range(row_count)],
            "Date": visits,
            **{item.name: women[item.name] for item in ASKED_ITEMS if item.name != "dx_cancer"},
            "HPV": build_result_column(is_tested, is_positive),
            "Biopsy": build_result_column(has_returned, is_abnormal),
            "Biopsy date": shift_visit_dates(has_returned, 30),
            "Treatment date": shift_visit_dates(is_abnormal & (rng.random(row_count) < 0.8), 75),
        }
    )
