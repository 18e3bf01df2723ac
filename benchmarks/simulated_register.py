"""A register of simulated women in five scripts, some of whom return with their details typed differently.

Names follow Zipf's law, and a few family names are very common. Households share a family name, a village and often
a phone. They hold sisters, twins, mothers, and sisters-in-law who may have the same name.
"""

import random
import unicodedata
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate

from anyascii import anyascii

TODAY = date(2026, 6, 30)
DUPLICATE_RATE = 0.2
GIVEN_NAME_COUNT = 600
FAMILY_NAME_COUNT = 3000
VILLAGE_COUNT = 80
ZIPF_OFFSET = 2


@dataclass(frozen=True)
class Community:
    share: float
    given_names: str
    """The commonest names. Rarer ones are built from `consonants` and `vowels`."""
    family_names: str
    consonants: str
    vowels: tuple[str, ...]
    middle_name_rate: float
    digits: str = "0123456789"


LATIN_VOWELS = tuple("aeiou")
COMMUNITIES = [
    Community(
        0.25,
        "María Ana Rosa Carmen Lucía Yesenia Juana Marta Mariana Sofía",
        "García López Hernández Martínez Pérez Núñez D'Ávila",
        "bcdfglmnñprstvz",
        (*LATIN_VOWELS, "á", "í"),
        0.6,
    ),
    Community(
        0.25,
        "Mary Grace Jane Alice Susan Faith Mercy Esther Mariam Wanjiru",
        "Kamau Otieno Mwangi Achieng Ochieng Ng'ang'a Njoroge",
        "bdgjklmnrstwy",
        LATIN_VOWELS,
        0.4,
    ),
    Community(
        0.2,
        "सुनीता मीना मोना रीता तारा गीता सीता अनीता पूजा रेखा",
        "देवी कुमारी शर्मा यादव सिंह थापा",
        "कगचजतदनपबमरलवशस",
        ("", "ा", "ि", "ी", "ु", "े", "ो"),
        0.2,
        "०१२३४५६७८९",
    ),
    Community(
        0.1,
        "فاطمة مريم عائشة زينب خديجة آمنة سارة نور",
        "محمد أحمد علي حسن إبراهيم عثمان",
        "بتجحدرسعفقكلمن",
        ("", "\u0627", "و", "ي"),
        0.7,
        "٠١٢٣٤٥٦٧٨٩",
    ),
    Community(
        0.05,
        "Елена Ольга Наталья Ирина Анна Мария Татьяна",
        "Иванова Смирнова Кузнецова Попова Петрова",
        "бвгдзклмнпрст",
        tuple("аеиоу"),
        0.6,
    ),
    Community(
        0.05,
        "አልማዝ ትዕግስት መሰረት አስቴር ሳራ ሕይወት",
        "ተስፋዬ ከበደ በቀለ ታደሰ ግርማ",
        "ለሉሊላመሙሚማረሪራሰሲሳበቢባተቲታነናከካደዳገጋ",
        ("",),
        0.6,
    ),
    Community(
        0.05,
        "Hương Lan Thúy Thủy Hoa Mai Hạnh Đào",
        "Nguyễn Trần Lê Phạm Đặng Đỗ",
        "bđhlmnstv",
        ("a", "ê", "ơ", "ì", "ú"),
        0.9,
    ),
    Community(
        0.05,
        "Anna Małgorzata Katarzyna Łucja Agnieszka Ewa",
        "Nowak Kowalska Wiśniewska Wójcik Łukasik",
        "bcdgkłmnprswz",
        (*LATIN_VOWELS, "ę"),
        0.2,
    ),
]


@dataclass(frozen=True)
class Woman:
    index: int
    community: Community
    words: tuple[str, ...]
    born: date
    knows_birth_date: bool
    phone: str
    village: str


@dataclass(frozen=True)
class Row:
    """One line of the register. `woman_index` is the truth, which no matcher sees."""

    woman_index: int
    name: str
    birth_date: str | None
    age: int
    number: str
    phone: str
    village: str


class RegisterSimulator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pools = {
            community: (
                self.build_pool(community, community.given_names, GIVEN_NAME_COUNT),
                self.build_pool(community, community.family_names, FAMILY_NAME_COUNT),
                self.build_pool(community, "", VILLAGE_COUNT),
            )
            for community in COMMUNITIES
        }

    def build_pool(self, community, common_names, size):
        """Return `size` names and their cumulative Zipf weights."""
        names = dict.fromkeys(common_names.split())
        while len(names) < size:
            syllables = [
                self.rng.choice(community.consonants) + self.rng.choice(community.vowels)
                for _ in range(self.rng.choice((2, 3, 3, 4)))
            ]
            names["".join(syllables).capitalize()] = None
        return list(names), list(accumulate(1 / (rank + ZIPF_OFFSET) for rank in range(size)))

    def draw_name(self, pool):
        return self.rng.choices(pool[0], cum_weights=pool[1])[0]

    def draw_phone(self):
        return f"07{self.rng.randrange(10**8):08}"

    def is_drawn(self, probability):
        return self.rng.random() < probability

    def simulate_household(self, first_index):
        rng = self.rng
        community = rng.choices(COMMUNITIES, [community.share for community in COMMUNITIES])[0]
        given_names, family_names, villages = self.pools[community]
        family_name, village, phone = (
            self.draw_name(family_names),
            self.draw_name(villages),
            self.draw_phone(),
        )
        born = TODAY - timedelta(days=rng.randrange(25 * 365, 65 * 365))
        knows_birth_date = self.is_drawn(0.7)
        women = []
        for offset in range(rng.choices((1, 2, 3), (80, 15, 5))[0]):
            relation = (
                rng.choices(("sister", "twin", "mother", "in_law"), (60, 3, 20, 17))[0] if offset else ""
            )
            gap_years = {
                "sister": rng.uniform(1, 8),
                "mother": rng.uniform(18, 30),
                "in_law": rng.uniform(-8, 8),
            }
            given_name = self.draw_name(given_names)
            while relation in ("sister", "twin") and any(given_name == woman.words[0] for woman in women):
                given_name = self.draw_name(given_names)
            middle_names = [self.draw_name(given_names)] if self.is_drawn(community.middle_name_rate) else []
            women.append(
                Woman(
                    first_index + offset,
                    community,
                    (given_name, *middle_names, family_name),
                    born - timedelta(days=365 * gap_years.get(relation, 0)),
                    knows_birth_date,
                    phone if self.is_drawn(0.7) else self.draw_phone(),
                    village,
                )
            )
        return women

    def mistype_text(self, text, alphabet):
        """Substitute, delete, insert or transpose one character, at any position."""
        index, character = self.rng.randrange(len(text)), self.rng.choice(alphabet)
        before, after = text[:index], text[index + 1 :]
        transposed = before + after[:1] + text[index] + after[1:]
        variants = (before + character + after, before + after, before + character + text[index:], transposed)
        return self.rng.choice(variants) or text

    def mistype_digit(self, text):
        index = self.rng.randrange(len(text))
        return f"{text[:index]}{self.rng.randrange(10)}{text[index + 1 :]}"

    def type_name(self, woman):
        words, community = list(woman.words), woman.community
        if len(words) > 2 and self.is_drawn(0.15):
            del words[1]
        if self.is_drawn(0.12):
            index = self.rng.randrange(len(words))
            words[index] = self.mistype_text(words[index], community.consonants + "".join(community.vowels))
        if self.is_drawn(0.1):
            words = [words[-1], *words[:-1]]
        name = unicodedata.normalize("NFC", " ".join(words))
        if self.is_drawn(0.3 if community.consonants[0].isascii() else 0.02):
            name = anyascii(name).replace("'", "")  # a keyboard without her accents, or without her script
        return name.upper() if self.is_drawn(0.1) else name

    def type_birth_date(self, woman, reported_year):
        born = woman.born
        if not woman.knows_birth_date:
            return self.rng.choices((f"{reported_year}-01-01", str(reported_year), None), (50, 15, 35))[0]
        if self.is_drawn(0.05):
            return None
        if self.is_drawn(0.01) and born.day <= 12:
            born = date(born.year, born.day, born.month)
        elif self.is_drawn(0.02):
            born = date(born.year + self.rng.choice((-10, -1, 1)), born.month, min(born.day, 28))
        elif self.is_drawn(0.01):
            born = born.replace(day=self.rng.randrange(1, 29))
        return born.isoformat()

    def type_row(self, woman, number):
        """Return what a clerk writes. The first row of a woman is as fallible as a later one."""
        year_error = (
            0 if woman.knows_birth_date else self.rng.choices((-2, -1, 0, 1, 2), (3, 12, 70, 12, 3))[0]
        )
        number = self.mistype_digit(number) if self.is_drawn(0.005) else number
        phone = self.mistype_digit(woman.phone) if self.is_drawn(0.03) else woman.phone
        phone = f"+254 {phone[1:4]} {phone[4:]}" if self.is_drawn(0.2) else phone
        digits = str.maketrans("0123456789", woman.community.digits) if self.is_drawn(0.3) else {}
        return Row(
            woman.index,
            self.type_name(woman),
            self.type_birth_date(woman, woman.born.year + year_error),
            int((TODAY - woman.born).days / 365.25) - year_error,
            number.translate(digits) if self.is_drawn(0.7) else "",
            phone.translate(digits) if self.is_drawn(0.75) else "",
            woman.village if self.is_drawn(0.7) else "",
        )

    def simulate_return(self, woman, new_number):
        """Return a later row. She may have a new phone, village, family name or record number."""
        _given_names, family_names, villages = self.pools[woman.community]
        if self.is_drawn(0.15):
            woman = replace(woman, phone=self.draw_phone())
        if self.is_drawn(0.05):
            woman = replace(woman, village=self.draw_name(villages))
        if self.is_drawn(0.01):
            woman = replace(woman, words=(*woman.words[:-1], self.draw_name(family_names)))
        return self.type_row(woman, str(new_number if self.is_drawn(0.25) else woman.index + 1))


def simulate_register(woman_count, seed):
    """Return a row for each of `woman_count` women and a second row for a fifth of them, in random order."""
    simulator = RegisterSimulator(seed)
    women = []
    while len(women) < woman_count:
        women += simulator.simulate_household(len(women))
    women = women[:woman_count]
    rows = [simulator.type_row(woman, str(woman.index + 1)) for woman in women]
    returning_women = simulator.rng.sample(women, int(woman_count * DUPLICATE_RATE))
    rows += [
        simulator.simulate_return(woman, woman_count + 1 + index)
        for index, woman in enumerate(returning_women)
    ]
    simulator.rng.shuffle(rows)
    return rows
