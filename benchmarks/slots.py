"""Simulate a programme with fewer treatment slots than HPV-positive women, under three orders of the queue."""

from datetime import date

import numpy as np
from output import print_header, print_row

from cervirisk.guidance import History, Programme, compute_next_step, estimate_precancer_risk
from cervirisk.guidance.nci_risks import IMMEDIATE_RISKS
from cervirisk.guidance.queue import compute_priority, rank_step
from cervirisk.vocabulary.dates import PartialDate
from cervirisk.vocabulary.results import ScreeningResult

DAY_COUNT = 3 * 365
DEADLINE_DAYS = 183
ARRIVALS_PER_DAY = 5
REPEAT_COUNT = 20
CELLS = IMMEDIATE_RISKS["none", ()]["positive"]
RISKS = np.array([percent / 100 for percent, _ in CELLS.values()])
SHARES = np.array([count for _, count in CELLS.values()]) / sum(count for _, count in CELLS.values())


def rank_cytology(cytology):
    """Return the queue rank that the rules give an HPV-positive woman with `cytology`, under algorithm 6."""
    today, day = date(2026, 1, 1), PartialDate(2026, 1, 1)
    value, grade = ("negative", None) if cytology == "nilm" else ("positive", cytology)
    results = (
        ScreeningResult("hpv", "positive", day, today),
        ScreeningResult("cytology", value, day, today, grade=grade),
    )
    history = History(date(1985, 1, 1), results=results)
    step = compute_next_step(history, today, Programme(algorithm=6))
    return rank_step(step, estimate_precancer_risk(history).risk)


TIERS, WEIGHTS = map(np.array, zip(*map(rank_cytology, CELLS), strict=True))


def sort_by_risk(cells, waits):
    return np.lexsort((-compute_priority(WEIGHTS[cells], waits), TIERS[cells]))


def sort_by_arrival(cells, waits):
    return np.argsort(-waits, kind="stable")


def sort_as_version_0_1(cells, waits):
    """Version 0.1.0 withholds its estimate after a positive HPV test, and then assumes the average risk."""
    relative_risks = np.ones(len(cells))
    return np.argsort(-(np.log2(relative_risks).clip(-3, 3) + waits / 30), kind="stable")


ORDERS = {"Ours": sort_by_risk, "First come, first served": sort_by_arrival, "0.1.0": sort_as_version_0_1}


def simulate_programme(sort_queue, slots_per_day, seed, risk_error):
    """Return the shares of CIN3+ and of all women who are seen within six months."""
    generator = np.random.default_rng(seed)
    arrivals = np.repeat(np.arange(DAY_COUNT), generator.poisson(ARRIVALS_PER_DAY, DAY_COUNT))
    cells = generator.choice(len(SHARES), len(arrivals), p=SHARES)
    true_odds = RISKS / (1 - RISKS) * generator.lognormal(0, risk_error, len(RISKS))
    has_cin3 = generator.random(len(cells)) < (true_odds / (1 + true_odds))[cells]
    seen_days = np.full(len(arrivals), np.inf)
    for day in range(DAY_COUNT):
        waiting = np.flatnonzero((arrivals < day) & np.isinf(seen_days))
        order = sort_queue(cells[waiting], day - arrivals[waiting])
        seen_days[waiting[order[:slots_per_day]]] = day
    has_follow_up = arrivals < DAY_COUNT - DEADLINE_DAYS
    is_on_time = seen_days - arrivals <= DEADLINE_DAYS
    return is_on_time[has_follow_up & has_cin3].mean(), is_on_time[has_follow_up].mean()


def compute_first_fifth_share(sort_queue, seed):
    """Return the share of the expected CIN3+ among the first 100 of 500 women who have waited 1 to 60 days."""
    generator = np.random.default_rng(seed)
    cells = generator.permutation(np.repeat(np.arange(len(SHARES)), np.round(500 * SHARES).astype(int)))
    risks = RISKS[cells][sort_queue(cells, generator.integers(1, 61, len(cells)))]
    return risks[:100].sum() / risks.sum()


def main():
    print_header("Order", "Expected CIN3+ in the first fifth", "Lowest", "Highest")
    for name, sort_queue in {"Best possible": lambda cells, _: np.argsort(-RISKS[cells]), **ORDERS}.items():
        shares = [compute_first_fifth_share(sort_queue, seed) for seed in range(200)]
        print_row(name, *(f"{share:.1%}" for share in (np.mean(shares), min(shares), max(shares))))
    print_header("Slots for", "True risks", *ORDERS)
    for slots_per_day, risk_error in ((2, 0), (3, 0), (4, 0), (5, 0), (3, 0.7)):
        means = [
            np.mean(
                [simulate_programme(order, slots_per_day, seed, risk_error) for seed in range(REPEAT_COUNT)],
                0,
            )
            for order in ORDERS.values()
        ]
        print_row(
            f"{slots_per_day / ARRIVALS_PER_DAY:.0%}",
            "Perturbed" if risk_error else "NCI's",
            *(f"{case_share:.0%} ({woman_share:.0%})" for case_share, woman_share in means),
        )


if __name__ == "__main__":
    main()
