"""The US National Cancer Institute's CIN3+ risk estimates for the 2019 ASCCP guidelines (public domain).

The tables are those of February 2022, as distributed in CDC's ccsm-cds-with-tests. Each cell is the immediate risk
in per cent and the number of women. Cytology "low" is ASC-US or LSIL, and "high" is ASC-H, AGC or HSIL+.
"""

from typing import Literal

type Anchor = Literal["none", "hpv_nilm", "asc_us", "lsil", "colposcopy_low", "colposcopy_high", "treatment"]
"""The last abnormal event: HPV-positive NILM, HPV-negative ASC-US or LSIL, a colposcopy that found less than CIN2
after low-grade or high-grade results, or the treatment of CIN2 or CIN3."""
type Context = tuple[Anchor, tuple[str, ...]]
"""An anchor and the HPV-negative rounds since: "hpv" (alone), "cotest" (with NILM) or "low" (with ASC-US or LSIL)."""
type Cell = tuple[float, int]

# fmt: off
IMMEDIATE_RISKS: dict[Context, dict[str, dict[str, Cell]]] = {
    ("none", ()): {
        "negative": {"nilm": (0.0, 1388153), "asc_us": (0.04, 25331), "lsil": (1.05, 3300), "asc_h": (3.42, 791),
                     "agc": (1.07, 2275), "hsil": (25.21, 183), "any": (0.01, 1420033)},
        "positive": {"nilm": (2.13, 63541), "asc_us": (4.45, 30506), "lsil": (4.27, 23659), "asc_h": (25.73, 3766),
                     "agc": (26.27, 977), "hsil": (48.86, 3980)},
        "16": {"nilm": (5.3, 15457), "asc_us": (8.99, 8072), "lsil": (11.27, 4393), "asc_h": (27.76, 1653),
               "agc": (36.14, 523), "hsil": (60.17, 2388)},
        "18": {"nilm": (3.0, 5774), "asc_us": (3.54, 2308), "lsil": (3.05, 1428), "asc_h": (15.33, 348),
               "agc": (33.03, 380), "hsil": (30.25, 628)},
    },
    ("none", ("hpv",)): {
        "negative": {"nilm": (0.0, 769908), "asc_us": (0.01, 14372), "lsil": (0.44, 1553), "asc_h": (2.77, 558),
                     "agc": (0.78, 1518), "hsil": (13.8, 64), "any": (0.01, 787973)},
        "positive": {"nilm": (0.73, 16552), "asc_us": (2.03, 7794), "lsil": (2.1, 5990), "asc_h": (13.56, 633),
                     "agc": (13.79, 180), "hsil": (32.28, 411)},
        "16": {"nilm": (2.96, 810), "asc_us": (5.34, 395), "lsil": (6.7, 287), "high": (23.55, 116)},
        "18": {"nilm": (2.49, 333), "asc_us": (2.45, 159), "lsil": (3.48, 76), "high": (19.1, 59)},
    },
    ("none", ("cotest",)): {
        "negative": {"nilm": (0.0, 752735), "asc_us": (0.01, 12293), "lsil": (0.04, 1208), "asc_h": (2.48, 484),
                     "agc": (0.75, 1418), "hsil": (12.5, 44), "any": (0.01, 768182)},
        "positive": {"nilm": (0.68, 16042), "asc_us": (1.98, 7394), "lsil": (2.0, 5663), "asc_h": (12.67, 591),
                     "agc": (14.87, 169), "hsil": (31.34, 372)},
        "16": {"nilm": (2.45, 767), "asc_us": (4.4, 356), "lsil": (5.65, 272), "high": (23.16, 112)},
        "18": {"nilm": (2.66, 312), "asc_us": (2.88, 135), "lsil": (3.48, 76), "high": (18.58, 47)},
    },
    ("hpv_nilm", ()): {
        "negative": {"nilm": (0.01, 22625), "asc_us": (0.35, 585), "lsil": (2.33, 114), "agc": (8.33, 41),
                     "hsil": (44.45, 9), "any": (0.06, 23391)},
        "positive": {"nilm": (4.06, 11990), "asc_us": (5.36, 4953), "lsil": (4.97, 2733), "asc_h": (22.06, 654),
                     "agc": (32.64, 204), "hsil": (43.96, 466)},
        "16": {"nilm": (15.63, 358), "asc_us": (14.3, 215), "lsil": (20.88, 85), "high": (41.58, 88)},
        "18": {"nilm": (3.55, 132), "asc_us": (8.77, 58), "lsil": (0.0, 22), "high": (39.77, 16)},
    },
    ("lsil", ()): {
        "negative": {"nilm": (0.0, 1547), "asc_us": (0.0, 258), "lsil": (0.0, 133), "asc_h": (0.0, 6),
                     "agc": (0.0, 5), "hsil": (0.0, 4), "any": (0.0, 1953)},
        "positive": {"nilm": (0.0, 71), "asc_us": (5.26, 88), "lsil": (7.94, 87), "asc_h": (50.0, 8),
                     "agc": (0.0, 1), "hsil": (33.33, 3)},
    },
    ("lsil", ("cotest",)): {
        "negative": {"nilm": (0.0, 693)},
    },
    ("asc_us", ()): {
        "negative": {"nilm": (0.0, 13918), "asc_us": (0.06, 1701), "lsil": (2.39, 193), "asc_h": (5.66, 57),
                     "agc": (0.0, 59), "hsil": (11.11, 11), "any": (0.06, 15939)},
        "positive": {"nilm": (0.95, 392), "asc_us": (2.13, 288), "lsil": (2.59, 228), "asc_h": (23.81, 25),
                     "agc": (0.0, 5), "hsil": (36.36, 26)},
    },
    ("hpv_nilm", ("cotest",)): {
        "negative": {"nilm": (0.0, 10522)},
        "positive": {"nilm": (0.12, 953), "low": (2.6, 604), "high": (19.81, 114)},
    },
    ("hpv_nilm", ("cotest", "cotest")): {
        "negative": {"nilm": (0.0, 5457)},
    },
    ("hpv_nilm", ("hpv",)): {
        "negative": {"any": (0.0, 11172)},
        "positive": {"nilm": (0.22, 1002), "low": (2.56, 663), "high": (19.3, 124)},
    },
    ("colposcopy_low", ()): {
        "negative": {"nilm": (0.0, 32361), "low": (0.05, 2937), "high": (1.65, 149), "any": (0.01, 35447)},
        "positive": {"nilm": (2.05, 9352), "low": (3.11, 12843), "high": (22.97, 1294)},
    },
    ("colposcopy_high", ()): {
        "negative": {"nilm": (0.02, 4650), "low": (0.28, 379), "high": (5.62, 109), "any": (0.14, 5161)},
        "positive": {"nilm": (5.02, 510), "low": (6.6, 689), "high": (28.39, 346)},
    },
    ("colposcopy_low", ("cotest",)): {
        "negative": {"nilm": (0.0, 13431), "low": (0.0, 549), "high": (5.56, 39)},
        "positive": {"nilm": (1.03, 846), "low": (1.12, 875), "high": (15.78, 87)},
    },
    ("colposcopy_high", ("cotest",)): {
        "negative": {"nilm": (0.0, 2686), "low": (0.0, 102)},
        "positive": {"nilm": (0.0, 88), "low": (1.89, 63)},
    },
    ("colposcopy_low", ("hpv",)): {
        "negative": {"any": (0.04, 15801)},
    },
    ("colposcopy_high", ("hpv",)): {
        "negative": {"any": (0.07, 3137)},
    },
    ("colposcopy_low", ("low",)): {
        "negative": {"nilm": (0.0, 1308), "low": (0.66, 336)},
    },
    ("colposcopy_high", ("hpv", "hpv")): {
        "negative": {"any": (0.0, 1593)},
    },
    ("colposcopy_low", ("hpv", "hpv")): {
        "negative": {"any": (0.01, 6945)},
    },
    ("colposcopy_low", ("cotest", "cotest")): {
        "negative": {"nilm": (0.0, 5484)},
    },
    ("colposcopy_high", ("cotest", "cotest")): {
        "negative": {"nilm": (0.0, 1287)},
    },
    ("treatment", ()): {
        "negative": {"nilm": (0.03, 3525), "low": (0.75, 280), "high": (17.54, 59), "any": (0.34, 3876)},
        "positive": {"nilm": (5.81, 290), "low": (10.22, 342), "high": (52.7, 199)},
    },
    ("treatment", ("hpv",)): {
        "negative": {"any": (0.05, 2379)},
    },
    ("treatment", ("cotest",)): {
        "negative": {"nilm": (0.0, 2087)},
    },
    ("treatment", ("hpv", "hpv")): {
        "negative": {"any": (0.15, 1314)},
    },
    ("treatment", ("cotest", "cotest")): {
        "negative": {"nilm": (0.0, 1099)},
    },
}
"""By context, then HPV result ("18" excludes 16), then cytology."""
ONE_YEAR_RISKS_AFTER_BIOPSY: dict[str, dict[str, float]] = {
    "normal": {"nilm": 0.56, "asc_us": 0.49, "lsil": 0.59, "asc_h": 2.41, "agc": 1.17, "hsil": 2.89},
    "cin1": {"nilm": 0.74, "asc_us": 0.53, "lsil": 0.74, "asc_h": 1.36, "agc": 1.32, "hsil": 3.92},
}
"""By histology, then the cytology that led to it. No immediate risk is published for these."""
BIOPSY_COUNTS = {"cin1": 48004, "cin2": 12094, "cin3": 6836, "ais": 531, "cancer": 656}
# fmt: on
