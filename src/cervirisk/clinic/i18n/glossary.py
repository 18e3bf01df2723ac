"""Definitions of the clinical terms on a woman's screens."""

import re
from functools import cache
from typing import NamedTuple

from cervirisk.clinic.i18n.language import N_


class GlossaryTerm(NamedTuple):
    """`pattern` is a regular expression that finds the term in English text."""

    pattern: str
    name: str
    definition: str


# The key of a test or a treatment method is its code, so that a form can show the definition beside the choice.
# fmt: off
GLOSSARY = {
    "cervix": GlossaryTerm(r"cervix|cervical", N_("Cervix"), N_(
        "The opening of the womb, at the top of the vagina.")),
    "screening": GlossaryTerm(r"screening", N_("Screening test"), N_(
        "A quick test for women who feel well. It finds changes before they can become cancer.")),
    "hpv": GlossaryTerm(r"HPV(?! test)", N_("HPV"), N_(
        "A very common virus, passed on by sex. It often goes away by itself.")),
    "hpv_test": GlossaryTerm(r"HPV test", N_("HPV test"), N_(
        "A soft swab from the vagina is checked for HPV, a very common virus.")),
    "via": GlossaryTerm(r"\bVIA\b", N_("VIA (vinegar test)"), N_(
        "A nurse puts vinegar on the cervix and looks at it. You hear the result at once.")),
    "cytology": GlossaryTerm(r"smear|cytology", N_("Smear (cytology)"), N_(
        "Also called a Pap test. A small brush wipes the cervix, and is sent away to be checked.")),
    "dual_stain": GlossaryTerm(r"dual stain", N_("Dual stain (p16/Ki-67)"), N_(
        "An extra check of a smear, done with two dyes.")),
    "colposcopy": GlossaryTerm(r"colposcopy", N_("Colposcopy"), N_(
        "A nurse or doctor looks at the cervix through a lens with a bright light.")),
    "schiller": GlossaryTerm(r"iodine", N_("Iodine test (Schiller)"), N_(
        "A nurse puts a brown liquid on the cervix and looks at it.")),
    "biopsy": GlossaryTerm(r"biopsy", N_("Biopsy"), N_(
        "A tiny piece of the cervix is taken, and sent away to be checked.")),
    "treatment": GlossaryTerm(r"treatment of the cervix", N_("Treatment of the cervix"), N_(
        "The changed part is frozen, heated or cut away.")),
    "excision": GlossaryTerm(r"excision", N_("Excision (LEEP or cone)"), N_(
        "The changed part is cut away, often with a thin wire loop.")),
    "hysterectomy": GlossaryTerm(r"hysterectomy", N_("Hysterectomy"), N_(
        "An operation that takes out the womb.")),
    "precancer": GlossaryTerm(r"precancer|\bCIN", N_("Precancer (CIN)"), N_(
        "Changes that are not cancer, but could become cancer if they are not treated.")),
    "diagnosis": GlossaryTerm(r"diagnos", N_("Diagnosed"), N_(
        "A nurse or doctor told you that you have it.")),
    "hiv": GlossaryTerm(r"\bHIV\b", N_("HIV"), N_(
        "The virus that can cause AIDS. A blood test shows if you have it.")),
    "sti": GlossaryTerm(r"sexually transmitted", N_("Sexually transmitted infection"), N_(
        "An illness that you get through sex, such as syphilis, herpes or warts.")),
    "hormonal_contraception": GlossaryTerm(r"hormonal contracep", N_("Hormonal contraception"), N_(
        "The pill, injection, implant or patch that stops you getting pregnant.")),
    "iud": GlossaryTerm(r"\bIUD\b", N_("IUD"), N_(
        "A small thing that a nurse puts in the womb to stop you getting pregnant.")),
    "menopause": GlossaryTerm(r"menopause", N_("Menopause"), N_(
        "When your monthly bleeding has stopped for good.")),
    "discharge": GlossaryTerm(r"discharge", N_("Discharge"), N_(
        "Fluid that comes from the vagina.")),
    "pelvis": GlossaryTerm(r"pelvis", N_("Pelvis"), N_(
        "The lowest part of your belly.")),
}
# fmt: on


@cache
def find_terms(*messages: str) -> tuple[str, ...]:
    """Return the keys of the terms in the untranslated `messages`, and "cervix" if their definitions use it.

    Examples
    --------
    >>> find_terms("Your biopsy was not normal.")
    ('biopsy', 'cervix')
    """
    text = " ".join(messages)
    keys = [key for key, term in GLOSSARY.items() if re.search(term.pattern, text, re.IGNORECASE)]
    if any("cervix" in GLOSSARY[key].definition for key in keys):
        keys.append("cervix")
    return tuple(dict.fromkeys(keys))
