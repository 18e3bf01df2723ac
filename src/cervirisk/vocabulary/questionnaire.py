"""The questionnaire: 32 risk factors and 4 outcomes. Everything else derives from this list."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

type Stage = Literal["questionnaire", "examined", "screened"]


@dataclass(frozen=True)
class QuestionnaireItem:
    """One question, or one test result."""

    name: str
    label: str
    """The short display name, used in charts and in the reasons for a risk."""
    wording: str
    aliases: tuple[str, ...]
    """Accepted column names, the public cohort's first. Matching ignores case, accents and punctuation."""
    kind: Literal["yes_no", "count", "amount"] = "yes_no"
    """A count is an integer; an amount, such as years, may be fractional."""
    low: float = 0
    high: float = 1
    direction: Literal[-1, 0, 1] = 1
    """The monotonicity of risk in the answer: 1 non-decreasing, -1 non-increasing, 0 unconstrained."""
    asked_if: str | None = None
    """Skip logic: the name of the item whose "no" implies that this answer is 0."""
    within_age: bool = False
    """Whether `age` is an upper bound of the answer."""
    is_reason: bool = True
    """Whether the item may be displayed as a reason for a risk."""


_create_count_item = partial(QuestionnaireItem, kind="count")
_create_years_item = partial(QuestionnaireItem, kind="amount", high=100, within_age=True)


def _create_infection_item(name: str, label: str, english: str, spanish: str) -> QuestionnaireItem:
    aliases = (f"STDs:{english}", english, f"ETS: {spanish}", spanish)
    capitalized_label = label[0].upper() + label[1:]
    return QuestionnaireItem(name, capitalized_label, f"Have you ever had {label}?", aliases, asked_if="stds")


# fmt: off
RISK_FACTORS: tuple[QuestionnaireItem, ...] = (
    QuestionnaireItem(
        "age", "Age", "How old are you?", ("Age", "Age (years)", "Edad", "Edad (años)"), kind="amount",
        low=10, high=110, direction=0,
    ),
    _create_count_item(
        "partners", "Sexual partners", "How many sexual partners have you had?",
        ("Number of sexual partners", "Sexual partners", "Número de parejas sexuales", "Parejas sexuales"),
        high=1000,
    ),
    _create_years_item(
        "first_intercourse", "Age at first intercourse", "How old were you when you first had sex?",
        ("First sexual intercourse", "First sexual intercourse (age)", "Age at first intercourse",
        "Edad de la primera relación sexual", "Primera relación sexual"), low=5, direction=-1,
    ),
    _create_count_item(
        "pregnancies", "Pregnancies", "How many times have you been pregnant?",
        ("Num of pregnancies", "Number of pregnancies", "Número de embarazos", "Embarazos"), high=30,
    ),
    QuestionnaireItem(
        "smokes", "Smoking", "Do you smoke, or have you ever smoked?", ("Smokes", "Fuma", "Fumadora"),
    ),
    _create_years_item(
        "smokes_years", "Years of smoking", "For how many years have you smoked?",
        ("Smokes (years)", "Años fumando", "Fuma (años)"), asked_if="smokes",
    ),
    QuestionnaireItem(
        "smokes_pack_years", "Pack-years of smoking", "Packs a day, multiplied by the years you smoked",
        ("Smokes (packs/year)", "Pack years", "Paquetes/año fumando", "Fuma (paquetes/año)"), kind="amount",
        high=300, asked_if="smokes",
    ),
    QuestionnaireItem(
        "hormonal_contraceptives", "Hormonal contraception", "Have you ever used hormonal contraception?",
        ("Hormonal Contraceptives", "Anticonceptivos hormonales (uso)", "Anticonceptivos hormonales"),
    ),
    _create_years_item(
        "hormonal_contraceptives_years", "Years of hormonal contraception",
        "For how many years have you used hormonal contraception?", ("Hormonal Contraceptives (years)",
        "Anticonceptivos hormonales (años de uso)", "Anticonceptivos hormonales (años)"),
        asked_if="hormonal_contraceptives",
    ),
    # Pooled studies find IUDs protective and the public cohort shows the opposite association.
    QuestionnaireItem(
        "iud", "IUD", "Have you ever used an IUD (coil)?", ("IUD", "DIU (uso)", "DIU"), direction=0,
        is_reason=False,
    ),
    _create_years_item(
        "iud_years", "Years with an IUD", "For how many years have you used an IUD?",
        ("IUD (years)", "DIU (años de uso)", "DIU (años)"), asked_if="iud", direction=0, is_reason=False,
    ),
    QuestionnaireItem(
        "stds", "Sexually transmitted infection", "Have you ever had a sexually transmitted infection?",
        ("STDs", "STD", "ETS (enfermedades de transmisión sexual)", "ETS", "ITS"),
    ),
    _create_count_item(
        "stds_number", "Number of infections", "How many different infections have you had?",
        ("STDs (number)", "ETS (número)"), high=20, asked_if="stds",
    ),
    _create_infection_item("condylomatosis", "genital warts", "condylomatosis", "condilomatosis"),
    _create_infection_item(
        "cervical_condylomatosis", "warts on the cervix", "cervical condylomatosis",
        "condilomatosis cervical",
    ),
    _create_infection_item(
        "vaginal_condylomatosis", "warts in the vagina", "vaginal condylomatosis", "condilomatosis vaginal",
    ),
    _create_infection_item(
        "vulvo_perineal_condylomatosis", "warts on the vulva", "vulvo-perineal condylomatosis",
        "condilomatosis vulvo-perineal",
    ),
    _create_infection_item("syphilis", "syphilis", "syphilis", "sífilis"),
    _create_infection_item(
        "pelvic_inflammatory_disease", "pelvic inflammatory disease", "pelvic inflammatory disease",
        "enfermedad inflamatoria pélvica",
    ),
    _create_infection_item("genital_herpes", "genital herpes", "genital herpes", "herpes genital"),
    _create_infection_item(
        "molluscum_contagiosum", "molluscum contagiosum", "molluscum contagiosum", "molusco contagioso",
    ),
    # No skip logic: many women with HIV do not count it as a sexually transmitted infection.
    QuestionnaireItem(
        "aids", "AIDS", "Have you been diagnosed with AIDS?", ("STDs:AIDS", "ETS: SIDA", "SIDA"),
    ),
    QuestionnaireItem(
        "hiv", "HIV", "Are you living with HIV?", ("STDs:HIV", "HIV status", "ETS: VIH", "VIH"),
    ),
    _create_infection_item("hepatitis_b", "hepatitis B", "Hepatitis B", "Hepatitis B"),
    QuestionnaireItem(
        "stds_hpv", "HPV infection", "Have you ever had an HPV infection?", ("STDs:HPV", "ETS: VPH"),
        asked_if="stds",
    ),
    _create_count_item(
        "stds_diagnoses", "Number of infection diagnoses", "How many times was an infection diagnosed?",
        ("STDs: Number of diagnosis", "STDs: Number of diagnoses", "ETS: número de diagnósticos"), high=50,
        asked_if="stds",
    ),
    _create_years_item(
        "stds_years_since_first", "Years since the first infection",
        "How many years ago was an infection first diagnosed?",
        ("STDs: Time since first diagnosis", "ETS: tiempo desde el primer diagnóstico"), asked_if="stds",
    ),
    _create_years_item(
        "stds_years_since_last", "Years since the last infection",
        "How many years ago was an infection last diagnosed?",
        ("STDs: Time since last diagnosis", "ETS: tiempo desde el último diagnóstico"), asked_if="stds",
    ),
    QuestionnaireItem(
        "dx_cancer", "Earlier diagnosis of cancer", "Have you ever been diagnosed with cervical cancer?",
        ("Dx:Cancer",),
    ),
    QuestionnaireItem(
        "dx_cin", "Earlier diagnosis of CIN", "Have you ever been diagnosed with cervical precancer (CIN)?",
        ("Dx:CIN", "Dx: CIN (neoplasia intraepitelial cervical)", "Dx: NIC"),
    ),
    QuestionnaireItem(
        "dx_hpv", "Earlier diagnosis of HPV", "Have you ever been diagnosed with HPV?", ("Dx:HPV", "Dx: VPH"),
    ),
    QuestionnaireItem(
        "dx", "Earlier cervical diagnosis", "Have you ever been diagnosed with a disease of the cervix?",
        ("Dx", "Dx (diagnóstico general)"),
    ),
)

OUTCOMES: tuple[QuestionnaireItem, ...] = (
    QuestionnaireItem(
        "hinselmann", "Colposcopy (Hinselmann)", "Was the colposcopy abnormal?",
        ("Hinselmann", "Colposcopy", "Hinselmann (prueba diagnóstica)", "Colposcopia"),
    ),
    QuestionnaireItem(
        "schiller", "Schiller's test", "Was Schiller's iodine test abnormal?",
        ("Schiller", "Schiller (prueba diagnóstica)"),
    ),
    QuestionnaireItem("cytology", "Cytology", "Was the cytology abnormal?", ("Citology", "Citología")),
    QuestionnaireItem("biopsy", "Biopsy", "Was the biopsy abnormal?", ("Biopsy", "Biopsia")),
)
# fmt: on

ITEMS: dict[str, QuestionnaireItem] = {item.name: item for item in RISK_FACTORS + OUTCOMES}
TESTS = tuple(item.name for item in OUTCOMES)
EXAMINATIONS = ("hinselmann", "schiller", "cytology")
EARLIER_DIAGNOSES = ("dx_cancer", "dx_cin", "dx_hpv", "dx")


def get_column_label(name: str, *, questionnaire: bool) -> str:
    """Return the item's label if `questionnaire` is true and `name` is an item, otherwise `name`."""
    return ITEMS[name].label if questionnaire and name in ITEMS else name
