"""Finds a woman among many identities, in a time that does not grow with their number.

Identities are indexed in blocks, by record number, phone, birth date with one word of the name, and two words of the
name with a range of ages. Only those that share a block are compared. A block that overflows is no evidence.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from cervirisk.clinic.domain.ages import SIMILAR_AGE_DAYS
from cervirisk.clinic.domain.identifiers import MIN_PHONE_DIGITS, is_same_phone
from cervirisk.clinic.domain.identity import Candidate, Frequencies, Identity, compare_identities
from cervirisk.clinic.domain.names import MIN_FUZZY_WORD_LENGTH, list_code_pairs, remove_vowels

MAX_BLOCK_SIZE = 64
_MAX_BLOCK_ENTRIES_PER_PATIENT = 20
"""Each of a woman's rows may estimate another birth date, and must not make her own blocks overflow."""
_AGE_RANGE_DAYS = 4 * SIMILAR_AGE_DAYS
_PEER_FRACTION = 1 / 8
"""The approximate share of a screening population that is within two years of a given age."""

type MatchVerdict = Literal["same", "possible", "different"]


class MatchResult(NamedTuple):
    verdict: MatchVerdict
    candidates: list[Candidate]
    """The likeliest first."""

    @property
    def patient_id(self) -> str | None:
        """The patient whom she certainly is, or None."""
        return self.candidates[0].patient_id if self.verdict == "same" else None


class IdentityMatcher:
    """An index of `identities`.

    With `trust_numbers`, different record numbers are enough to tell apart namesakes of one age. `register_size` is
    the number of patients, if `identities` are only a selection.
    """

    def __init__(
        self, identities: Iterable[Identity] = (), *, trust_numbers: bool = False, register_size: int = 0
    ) -> None:
        self._trust_numbers = trust_numbers
        self._register_size = register_size
        # Keys are hashes, to save memory. A collision only adds a comparison.
        self._blocks: dict[int, tuple[Identity, ...]] = {}
        self._name_births: set[int] = set()
        self._namesake_counts: Counter[str] = Counter()
        self._indexed_codes: set[str] = set()
        self._unindexed_codes: set[str] = set()
        self._codes_by_deletion: dict[str, tuple[str, ...]] = {}
        self._has_unnumbered_identity = False
        for identity in identities:
            self.add(identity)

    def expect_identities(self, identities: Iterable[Identity]) -> None:
        """Count the names of `identities`, so that a name's frequency does not depend on the order of matching."""
        for identity in identities:
            self._count_name(identity)

    def add(self, identity: Identity) -> None:
        """Index `identity`. Several identities may have one `patient_id`."""
        self._count_name(identity)
        self._unindexed_codes.update(identity.name_codes)
        self._has_unnumbered_identity |= not identity.number_key
        age_range = identity.birth_ordinal // _AGE_RANGE_DAYS
        keys = _compute_identifier_keys(identity)
        keys += [hash((pair, age_range)) for pair in list_code_pairs(identity.name_codes)]
        blocks, entry = self._blocks, (identity,)
        for key in keys:
            block = blocks.get(key, ())
            if len(block) > MAX_BLOCK_SIZE or identity in block:
                continue
            if len(block) < _MAX_BLOCK_ENTRIES_PER_PATIENT or (
                sum(other.patient_id == identity.patient_id for other in block)
                < _MAX_BLOCK_ENTRIES_PER_PATIENT
            ):
                blocks[key] = block + entry

    def match(self, identity: Identity) -> MatchResult:
        """Return who `identity` is or may be, ignoring the identities that have its own `patient_id`."""
        others, peer_count = self._find_peers(identity)
        for key in _compute_identifier_keys(identity):
            block = self._blocks.get(key, ())
            if len(block) <= MAX_BLOCK_SIZE:
                others.update(block)
        if not others:
            return MatchResult("different", [])
        namesake_count = self._namesake_counts[identity.name_key]
        frequencies = Frequencies(
            peer_count=max(peer_count, namesake_count * _PEER_FRACTION, 1),
            namesake_count=namesake_count,
            phone_holder_count=_count_phone_holders(identity, others),
            register_size=max(self._register_size, len(self._name_births)),
        )
        candidates = [
            candidate
            for other in others
            if other.patient_id != identity.patient_id
            and (
                candidate := compare_identities(
                    identity, other, frequencies, trust_numbers=self._trust_numbers
                )
            )
        ]
        return _decide_match(candidates)

    def _count_name(self, identity: Identity) -> None:
        key = hash((identity.name_key, identity.birth_ordinal))
        if key not in self._name_births:
            self._name_births.add(key)
            self._namesake_counts[identity.name_key] += 1

    def _find_peers(self, identity: Identity) -> tuple[set[Identity], int]:
        """Return the identities of a similar name and age, and how many patients have the same name and age."""
        pairs = list_code_pairs(identity.name_codes)
        born = identity.birth_ordinal
        age_ranges = {(born + offset) // _AGE_RANGE_DAYS for offset in (-SIMILAR_AGE_DAYS, SIMILAR_AGE_DAYS)}
        # Against a different trusted number, a name and an age never suffice.
        if self._trust_numbers and identity.number_key and not self._has_unnumbered_identity:
            similar_pairs = []
        else:
            similar_pairs = self._list_similar_pairs(pairs)
        peers: set[Identity] = set()
        pair_counts = []
        for pair in pairs:
            pair_peers, has_overflowed = self._read_pair_blocks([pair], age_ranges, born)
            peers |= pair_peers
            if has_overflowed or pair_peers:
                patient_ids = {peer.patient_id for peer in pair_peers} - {identity.patient_id}
                pair_counts.append(len(patient_ids) + MAX_BLOCK_SIZE * has_overflowed)
        if similar_pairs:
            peers |= self._read_pair_blocks(similar_pairs, age_ranges, born)[0]
        return peers, min(pair_counts, default=1)

    def _read_pair_blocks(
        self, pairs: list[tuple[str, str]], age_ranges: set[int], born: int
    ) -> tuple[set[Identity], bool]:
        peers: set[Identity] = set()
        has_overflowed = False
        for pair in pairs:
            for age_range in age_ranges:
                if block := self._blocks.get(hash((pair, age_range))):
                    if len(block) > MAX_BLOCK_SIZE:
                        has_overflowed = True
                    else:
                        peers.update(
                            peer for peer in block if abs(peer.birth_ordinal - born) <= SIMILAR_AGE_DAYS
                        )
        return peers, has_overflowed

    def _list_similar_pairs(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return `pairs` with either code replaced by each indexed code that shares a one-letter deletion with it."""
        codes_by_deletion = self._codes_by_deletion
        for code in self._unindexed_codes - self._indexed_codes:
            self._indexed_codes.add(code)
            for deletion in _list_deletions(code):
                codes_by_deletion[deletion] = (*codes_by_deletion.get(deletion, ()), code)
        self._unindexed_codes.clear()
        similar_codes = {
            code: {
                other for deletion in _list_deletions(code) for other in codes_by_deletion.get(deletion, ())
            }
            - {code}
            for code in {code for pair in pairs for code in pair}
        }
        return [
            (kept, other) if kept <= other else (other, kept)
            for pair in pairs
            for kept, replaced in (pair, pair[::-1])
            for other in similar_codes[replaced]
        ]


def _list_deletions(code: str) -> list[str]:
    if len(code) < MIN_FUZZY_WORD_LENGTH or not code.isalpha():
        return []
    return [code, *(code[:index] + code[index + 1 :] for index in range(len(code)))]


def _compute_identifier_keys(identity: Identity) -> list[int]:
    keys = [hash(("phone", key[-MIN_PHONE_DIGITS:])) for key in identity.phone_keys]
    if identity.number_key:
        keys.append(hash(("number", identity.number_key)))
    if identity.is_birth_exact:
        keys += [hash((identity.birth_ordinal, remove_vowels(code))) for code in identity.name_codes]
        keys.append(hash((identity.name_key, (identity.birth_date or "")[5:])))  # for a mistyped year
    if identity.birth_date:
        keys += [hash((identity.birth_date, key, "phone")) for key in identity.phone_keys]
    return keys


def _count_phone_holders(identity: Identity, others: set[Identity]) -> int:
    holder_ids = {
        other.patient_id
        for key in identity.phone_keys
        for other in others
        for other_key in other.phone_keys
        if is_same_phone(key, other_key)
    }
    return len(holder_ids - {identity.patient_id}) or 1


def _decide_match(candidates: list[Candidate]) -> MatchResult:
    """She is a patient for certain only if no other patient is certain too, or holds her record number."""
    best_by_id: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda item: (not item.is_certain, -item.score, item.patient_id)):
        best_by_id.setdefault(candidate.patient_id, candidate)
    ranked = list(best_by_id.values())
    if not ranked:
        return MatchResult("different", ranked)
    has_rival = any(
        rival.is_certain or ("number" in rival.reasons and "number" not in ranked[0].reasons)
        for rival in ranked[1:]
    )
    return MatchResult("same" if ranked[0].is_certain and not has_rival else "possible", ranked)
