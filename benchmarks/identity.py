"""The matcher's errors on a simulated register, beside Splink's on the same rows.

Usage: python benchmarks/identity.py [WOMAN_COUNT [SEED [METHOD...]]]
The weights were chosen on seed 0. Rows arrive one by one, and each is compared with all earlier rows. A woman's second
row is found if her first is the certain match, or among the five candidates that staff are shown.
"""

import math
import sys
import time
from collections import Counter, defaultdict
from datetime import date

import polars as pl
from output import print_header, print_row
from simulated_register import TODAY, simulate_register

from cervirisk.clinic.domain.ages import compute_latest_birth_date
from cervirisk.clinic.domain.identity import create_identity
from cervirisk.clinic.domain.matcher import IdentityMatcher
from cervirisk.clinic.domain.search import search_summaries, select_candidate_rows, select_namesakes
from cervirisk.clinic.services.patient_index import identities_from_table

CANDIDATES_SHOWN = 5
LOOKUP_PATIENT_COUNT = 1_000_000
LOOKUP_SAMPLE_SIZE = 20
SPLINK_MIN_PROBABILITY = 0.001
MAX_QUERY_RATE = 0.02


def build_row_identity(row):
    born = compute_latest_birth_date(row.age, TODAY)
    return create_identity("", row.name, row.number, [row.phone], row.birth_date, False, born, row.village)


def run_matcher(rows, *, is_import):
    """Return, for each row, whether it is joined and its candidates' woman indices. Staff answer questions rightly."""
    identities = [build_row_identity(row) for row in rows]
    matcher = IdentityMatcher(trust_numbers=is_import)
    if is_import:
        matcher.expect_identities(identities)
    decisions = []
    for row, identity in zip(rows, identities, strict=True):
        result = matcher.match(identity)
        decisions.append((result.verdict == "same", [int(item.patient_id) for item in result.candidates]))
        matcher.add(identity._replace(patient_id=str(row.woman_index)))
    return decisions


def build_splink_table(rows):
    """Give Splink the same normalized values as the matcher has, so that only the linkage differs."""
    import pandas as pd

    identities = map(build_row_identity, rows)
    return pd.DataFrame(
        {
            "unique_id": index,
            "woman_index": rows[index].woman_index,
            # Sorting the first and last words makes them independent of which is written first.
            "name_a": min(identity.name_codes[0], identity.name_codes[-1]),
            "name_b": max(identity.name_codes[0], identity.name_codes[-1]),
            "name": " ".join(sorted(identity.name_codes)),
            "words": list(identity.name_codes),
            "birth_date": identity.birth_date if identity.is_birth_exact else None,
            "born": identity.birth_ordinal,
            "number": identity.number_key or None,
            "phone": next(iter(identity.phone_keys), None),
            "village": " ".join(identity.address_codes) or None,
        }
        for index, identity in enumerate(identities)
    )


def run_splink(rows):
    """Train Splink on the true labels, which favours it. Return each row's (probability, earlier woman index) pairs."""
    import splink.comparison_level_library as levels
    import splink.comparison_library as comparisons
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    name_levels = [
        levels.ExactMatchLevel("name", term_frequency_adjustments=True),
        levels.CustomLevel("len(list_intersect(words_l, words_r)) >= 2"),
        levels.DamerauLevenshteinLevel("name", 2),
        levels.JaroWinklerLevel("name", 0.88),
        levels.CustomLevel("len(list_intersect(words_l, words_r)) >= 1"),
        levels.ElseLevel(),
    ]
    birth_levels = [
        levels.CustomLevel("birth_date_l = birth_date_r"),
        levels.CustomLevel("damerau_levenshtein(birth_date_l, birth_date_r) <= 1"),
        levels.CustomLevel("(birth_date_l IS NULL OR birth_date_r IS NULL) AND abs(born_l - born_r) <= 366"),
        levels.CustomLevel("(birth_date_l IS NULL OR birth_date_r IS NULL) AND abs(born_l - born_r) <= 1100"),
        levels.ElseLevel(),
    ]
    settings = SettingsCreator(
        link_type="dedupe_only",
        probability_two_random_records_match=(len(rows) - len({row.woman_index for row in rows}))
        / math.comb(len(rows), 2),
        comparisons=[
            comparisons.CustomComparison(name_levels, "name"),
            comparisons.CustomComparison(birth_levels, "birth"),
            comparisons.ExactMatch("number"),
            comparisons.LevenshteinAtThresholds("phone", 1),
            comparisons.ExactMatch("village").configure(term_frequency_adjustments=True),
        ],
        blocking_rules_to_generate_predictions=[
            *map(block_on, ("number", "phone", "birth_date", "name")),
            block_on("name_a", "name_b"),
            block_on("name_a", "village"),
            block_on("name_b", "village"),
        ],
        retain_matching_columns=False,
    )
    linker = Linker(DuckDBAPI().register(build_splink_table(rows)), settings, log_level="ERROR")
    linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
    linker.training.estimate_m_from_label_column("woman_index")
    pairs = linker.inference.predict(threshold_match_probability=SPLINK_MIN_PROBABILITY)
    links = defaultdict(list)
    for pair in pairs.as_record_list():
        earlier, later = sorted((pair["unique_id_l"], pair["unique_id_r"]))
        links[later].append((pair["match_probability"], rows[earlier].woman_index))
    return [sorted(links[index], reverse=True) for index in range(len(rows))]


def find_best_thresholds(rows, links):
    """Return, with hindsight, the lowest probabilities that make no wrong join and query under 2% of new women."""
    wrong_probabilities, new_probabilities, seen_indices = [0], [], set()
    for row, row_links in zip(rows, links, strict=True):
        probability, woman_index = row_links[0] if row_links else (0, None)
        if woman_index != row.woman_index:
            wrong_probabilities.append(probability)
        if row.woman_index not in seen_indices:
            new_probabilities.append(probability)
        seen_indices.add(row.woman_index)
    new_probabilities.sort(reverse=True)
    limits = max(wrong_probabilities), new_probabilities[int(MAX_QUERY_RATE * len(new_probabilities)) - 1]
    return [math.nextafter(limit, math.inf) for limit in limits]


def decide_links(links, join_probability, query_probability):
    return [
        (
            bool(row_links) and row_links[0][0] >= join_probability,
            [woman_index for probability, woman_index in row_links if probability >= query_probability],
        )
        for row_links in links
    ]


def count_outcomes(rows, decisions):
    counts, seen_indices = Counter(), set()
    for row, (is_joined, candidates) in zip(rows, decisions, strict=True):
        is_duplicate = row.woman_index in seen_indices
        seen_indices.add(row.woman_index)
        counts["duplicates" if is_duplicate else "new"] += 1
        if is_joined:
            counts["joined" if candidates[0] == row.woman_index else "wrong"] += 1
        elif is_duplicate:
            counts["queried"] += row.woman_index in candidates[:CANDIDATES_SHOWN]
        else:
            counts["new_queried"] += bool(candidates)
    return counts


def print_outcomes(label, rows, decisions, cpu_seconds):
    counts = count_outcomes(rows, decisions)
    print_row(
        label,
        counts["wrong"],
        f"{(counts['joined'] + counts['queried']) / counts['duplicates']:.1%}",
        f"{counts['joined'] / counts['duplicates']:.1%}",
        f"{counts['new_queried'] / counts['new']:.2%}",
        cpu_seconds,
    )


def build_summary_table(rows, row_count):
    """Return the columns of the patient index that searches read, with `rows` repeated up to `row_count`."""
    records = []
    for row in rows:
        identity = build_row_identity(row)
        keys = {
            "name_key": [identity.name_key],
            "sound_key": identity.name_codes,
            "number_key": [identity.number_key],
            "phone_key": identity.phone_keys,
        }
        records.append(
            {"name": row.name, "number": row.number, "phone": row.phone, "address": row.village}
            | {"birth_date": row.birth_date, "born": date.fromordinal(identity.birth_ordinal)}
            | {column: f" {' '.join(values)} " for column, values in keys.items()}
        )
    table = pl.concat([pl.DataFrame(records)] * -(-row_count // len(rows))).head(row_count).rechunk()
    return table.with_columns(
        id=pl.int_range(row_count).cast(pl.String),
        other_phones=None,
        aliases=None,
        birth_date_estimated=False,
        last_contact=TODAY,
    )


def print_lookup_times(rows):
    table = build_summary_table(rows, LOOKUP_PATIENT_COUNT)
    sample = [row for row in rows if row.phone and row.birth_date][:LOOKUP_SAMPLE_SIZE]

    def check_registration(row):
        identity = build_row_identity(row)
        return IdentityMatcher(identities_from_table(select_candidate_rows(table, identity))).match(identity)

    lookups = {
        "Search by name": lambda row: search_summaries(table, row.name),
        "Search by phone": lambda row: search_summaries(table, row.phone),
        "Search by birth date": lambda row: search_summaries(table, row.birth_date),
        "Warning from a name alone": lambda row: select_namesakes(table, row.name),
        "Duplicate check at registration": check_registration,
    }
    print_header(f"Among {LOOKUP_PATIENT_COUNT:,} patients", "Mean CPU ms")
    for label, look_up in lookups.items():
        start_time = time.process_time()
        for row in sample:
            look_up(row)
        print_row(label, 1000 * (time.process_time() - start_time) / len(sample))


def main(woman_count=100_000, seed=1, *methods):
    rows = simulate_register(int(woman_count), int(seed))
    methods = methods or ("registration", "import", "splink", "lookups")
    print(f"{int(woman_count):,} women in {len(rows):,} rows, seed {seed}.")
    print_header(
        "Method", "Wrong joins", "Duplicates joined or queried", "Joined", "New women queried", "CPU s"
    )
    for method in methods:
        start_time = time.process_time()
        if method == "lookups":
            print_lookup_times(rows)
            continue
        if method != "splink":
            decisions = run_matcher(rows, is_import=method == "import")
            print_outcomes(f"cervirisk, {method}", rows, decisions, time.process_time() - start_time)
            continue
        links = run_splink(rows)
        cpu_seconds = time.process_time() - start_time
        for label, thresholds in (
            ("Splink, joining at 0.99 and querying at 0.5", (0.99, 0.5)),
            ("Splink, thresholds chosen with hindsight", find_best_thresholds(rows, links)),
        ):
            print_outcomes(label, rows, decide_links(links, *thresholds), cpu_seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
