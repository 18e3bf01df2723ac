"""The fields of a clinic's register, and the headings that name them in English, Spanish, French and Portuguese."""

import re
from contextlib import suppress
from itertools import pairwise

from cervirisk.vocabulary.aliases import get_item_name
from cervirisk.vocabulary.names import normalize_name, split_words
from cervirisk.vocabulary.questionnaire import RISK_FACTORS
from cervirisk.vocabulary.result_terms import AmbiguousResultError, parse_hpv_types, parse_result_text
from cervirisk.vocabulary.results import GRADES, ResultKind, Symptom

PROBLEM_COLUMN = "Import problem"

# fmt: off
TREATMENT_ALIASES = {
    "cryotherapy": ("cryotherapy", "cryo", "cryosurgery", "crioterapia", "crio"),
    "ablation": ("ablation", "ablación"),
    "thermal_ablation": ("thermal ablation", "thermoablation", "thermocoagulation", "thermal coagulation",
                         "cold coagulation", "ablación térmica", "termoablación", "termocoagulación"),
    "excision": ("excision", "leep", "lletz", "leep/lletz", "loop excision", "cone", "conization", "conisation",
                 "cold knife cone", "escisión", "conización", "cono", "cono leep", "asa leep"),
}
SYMPTOM_ALIASES: dict[Symptom, tuple[str, ...]] = {
    "bleeding_after_sex": ("postcoital bleeding", "contact bleeding", "bleeding after intercourse", "pcb",
                           "sangrado poscoital", "sangrado postcoital", "sinusorragia"),
    "bleeding_between_periods": ("intermenstrual bleeding", "imb", "sangrado intermenstrual", "metrorragia"),
    "bleeding_after_menopause": ("postmenopausal bleeding", "pmb", "sangrado posmenopáusico",
                                 "sangrado postmenopáusico"),
    "unusual_discharge": ("vaginal discharge", "abnormal discharge", "foul discharge", "flujo anormal",
                          "flujo vaginal"),
    "pelvic_pain": ("lower abdominal pain", "dolor pélvico"),
    "weight_loss": ("pérdida de peso",),
    "other": ("other symptoms", "bleeding", "abnormal bleeding", "vaginal bleeding", "sangrado", "sangrado anormal"),
}
CLOSURE_ALIASES = {
    "died": ("dead", "deceased", "death", "date of death", "fallecida", "fecha de defunción", "décédée", "décès",
             "falecida", "óbito"),
    "moved": ("moved away", "relocated", "se mudó", "déménagé", "mudou-se"),
    "transferred": ("transferred out", "transfer out", "trasladada", "transferida", "transférée"),
    "declined": ("declined follow-up", "refused follow-up", "rechazó seguimiento", "refus de suivi",
                 "recusou seguimento"),
}
CLOSURE_BY_STATUS_WORD = {
    **dict.fromkeys(("rip", "passed away", "falleció", "faleceu"), "died"),
    **dict.fromkeys(("refused", "rechazó", "refus", "recusou"), "declined"),
}
"""Further cells of a status column. As a heading, "Refused" may be about one test."""
OPEN_STATUS_WORDS = frozenset({"alive", "active", "viva", "activa", "vivante", "ativa"})
_FIELD_ALIASES = {
    "name": ("full name", "patient", "patient name", "nombre completo", "paciente", "nombre y apellidos",
             "nombres y apellidos", "apellidos y nombres", "nombre de la paciente", "client name",
             "nom complet", "nom et prénom", "nom et prénoms", "patiente", "nome", "nome completo"),
    "given_name": ("first name", "forename", "nombre", "nombres", "prénom", "prénoms"),
    "middle_name": ("other names", "second name", "segundo nombre"),
    "family_name": ("last name", "surname", "apellido", "apellidos", "nom", "sobrenome", "apelido"),
    "number": ("record number", "record no", "record", "patient id", "patient number", "patient no", "id", "mrn",
               "historia clínica", "número de historia", "historia", "expediente", "cédula", "dni", "nº historia",
               "n° historia", "nº de historia", "n° de historia", "file number", "file no", "client id",
               "numéro de dossier", "n° de dossier", "dossier", "prontuário", "número do prontuário"),
    "birth_date": ("date of birth", "dob", "born", "birthday", "fecha de nacimiento", "fecha nacimiento",
                   "nacimiento", "year of birth", "birth year", "año de nacimiento", "date de naissance",
                   "année de naissance", "data de nascimento", "ano de nascimento"),
    "birth_date_estimated": ("dob estimated", "estimated dob", "date of birth estimated", "dob is estimated",
                             "fecha de nacimiento estimada"),
    "age": ("idade",),
    "phone": ("telephone", "phone number", "mobile", "tel", "teléfono", "celular", "móvil", "telefone",
              "phone 1", "phone 2", "second phone", "other phone", "alternative phone", "teléfono 2", "otro teléfono"),
    "address": ("village", "town", "dirección", "domicilio", "localidad", "comunidad", "adresse", "endereço"),
    "remark": ("remarks", "comment", "comments", "note", "notes", "observaciones", "comentarios", "notas",
               "remarques", "commentaires", "observations", "observações"),
    "closed_reason": ("status", "vital status", "patient status", "estado vital", "statut", "situação"),
    **CLOSURE_ALIASES,
    "date": ("visit date", "date of visit", "visit", "date seen", "assessment date", "screening date", "fecha",
             "fecha de visita", "fecha de consulta", "fecha de atención", "fecha atención",
             "fecha de tamizaje", "date of screening", "date screened", "event date", "occurred at",
             "date de visite", "date de la visite", "date du dépistage", "data", "data da consulta", "data do exame"),
    "symptoms": ("síntomas", "symptom", "complaint", "complaints", "presenting complaint", "molestias"),
    **{str(symptom): names for symptom, names in SYMPTOM_ALIASES.items()},
    "hiv": ("serostatus", "hiv serostatus", "hiv result", "hiv test result", "hiv positive", "living with hiv",
            "resultado vih", "resultado de vih", "estado vih", "estado serológico"),
    "on_art": ("art", "arv", "on arv", "on arvs", "tar", "tarv", "en tar", "en tarv", "targa"),
    "pregnant": ("embarazada", "enceinte", "grávida", "gestante"),
    "hysterectomy": ("histerectomía", "hystérectomie"),
    "in_cancer_care": (),
    "hpv_types": ("hpv type", "hpv genotype", "genotype", "genotypes", "genotipo", "genotipo vph", "tipo de vph"),
}
RESULT_ALIASES = {
    "hpv": ("hpv", "hpv dna", "vph", "hr hpv", "high risk hpv", "hpv hr"),
    "via": ("via", "ivaa", "iva"),
    "cytology": ("cytology", "citology", "pap", "pap smear", "smear", "citología", "papanicolaou", "cytologie",
                 "frottis"),
    "dual_stain": ("dual stain", "p16/ki-67", "tinción dual"),
    "schiller": ("schiller",),
    "examination": ("examination", "examination finding", "speculum examination", "especuloscopia"),
    "colposcopy": ("colposcopy", "hinselmann", "colposcopia", "colposcopie"),
    "biopsy": ("biopsy", "biopsia", "histology", "histopathology", "histología", "histopatología",
               "biopsie", "histologie"),
    "treatment": ("treatment", "treated", "treatment given", "treatment done", "treatment type",
                  "treatment method", "type of treatment",
                  "tratamiento", "tratamiento realizado", "tipo de tratamiento", "traitement", "tratamento"),
    **TREATMENT_ALIASES,
}
TREATMENT_FIELDS = ("treatment", *TREATMENT_ALIASES)
_TEMPLATES_BY_SUFFIX = {
    "": ("{}", "{} test", "prueba de {}", "test {}", "teste de {}"),
    "_date": ("{} date", "{} test date", "date of {}", "date {}", "{} on", "fecha {}", "fecha de {}", "fecha del {}",
              "date de {}", "date du {}", "data de {}", "data do {}", "data da {}"),
    "_remark": ("{} remark", "{} remarks", "{} comment", "{} comments", "{} note", "{} notes", "observaciones {}",
                "observaciones de {}"),
    "_done": ("{} done", "{} test done", "{} taken", "{} sample taken", "{} test sample taken", "{} sample collected",
              "{} performed", "{} realizado", "{} realizada", "{} muestra tomada", "{} fait"),
}
_RESULT_TEMPLATES = ("{} result", "{} results", "{} grade", "{} test result", "resultado {}", "resultado de {}",
                     "{} resultado", "résultat {}", "résultat du {}", "{} résultat", "resultado do {}")
_CLERICAL_NAMES = (
    "no", "n", "nº", "#", "s/n", "serial", "serial no", "row", "city", "district", "county",
    "region", "ward", "email", "clinic", "facility", "site", "nurse", "provider", "clinician",
    "occupation", "education", "religion", "language", "marital status", "married", "insurance", "consent",
    "next of kin", "national id", "sex", "distrito",
    "municipio", "provincia", "correo", "establecimiento", "enfermera", "responsable", "ocupación", "escolaridad",
    "estado civil", "seguro", "consentimiento", "sexo",
    # The bookkeeping columns of DHIS2's exports.
    "event", "program", "program stage", "organisation unit", "organisation unit name", "organisation unit code",
    "tracked entity instance", "program instance", "enrollment", "stored by", "created by", "last updated by",
    "last updated on", "geometry", "longitude", "latitude",
)
# fmt: on
_CLINICAL_PATTERN = re.compile(
    r"\b(hpv|vph|hiv|vih|cd4|viral|via\b|vili|iva|pap|c[iy]to|colpo|biops|histo[lp]|cin\d?\b|nic\d?\b|grad|stage|estadio"
    r"|cancer|lesion|result|outcome|finding|hallazgo|diagn|screen|tamiz|test|prueba|treat|trata|refer|s[iy]mptom|sintoma"
    r"|bleed|sangr|pain|dolor|date|fecha)"
)
_CLERICAL_KEYS = {normalize_name(name) for name in _CLERICAL_NAMES}
_RESULT_HEADINGS = {
    normalize_name(template.format(name)): kind
    for kind, names in RESULT_ALIASES.items()
    for name in names
    for template in _RESULT_TEMPLATES
}
_FIELD_BY_KEY = {
    normalize_name(template.format(name)): kind + suffix
    for kind, names in RESULT_ALIASES.items()
    for suffix, templates in _TEMPLATES_BY_SUFFIX.items()
    for name in (kind, *names)
    for template in templates
    if not (suffix == "_done" and kind in TREATMENT_FIELDS)
}
_FIELD_BY_KEY |= _RESULT_HEADINGS | {
    normalize_name(alias): field for field, aliases in _FIELD_ALIASES.items() for alias in (field, *aliases)
}
TEST_KINDS: tuple[ResultKind, ...] = (
    "hpv", "via", "cytology", "dual_stain", "schiller", "colposcopy", "biopsy",
)  # fmt: skip
REGISTER_FIELDS = tuple(
    dict.fromkeys(
        [
            *_FIELD_ALIASES,
            *(item.name for item in RISK_FACTORS),
            *(kind + suffix for kind in RESULT_ALIASES for suffix in ("", "_date", "_remark")),
            *(f"{kind}_done" for kind in TEST_KINDS),
            *(f"hpv:{types}" for types in ("16", "18", "18/45", "other")),
            *(f"{kind}:{value}" for kind in TEST_KINDS for value in ("positive", "negative", "inadequate")),
            *(f"{kind}:{grade}" for kind, grades in GRADES.items() for grade in grades),
        ]
    )
)
"""What a column can be read as. "KIND:VALUE" is ticked for that result, and "hpv:TYPES" holds those types' result."""


def get_register_field(column: str) -> str | None:
    """Return the field that the heading `column` names, or None.

    >>> [get_register_field(column) for column in ("Event date", "VIA Positive", "Other HR HPV")]
    ['date', 'via:positive', 'hpv:other']
    """
    if field := _FIELD_BY_KEY.get(normalize_name(column)):
        return field
    if (item_name := get_item_name(column)) in REGISTER_FIELDS:
        return item_name
    words = split_words(column)
    if re.search("hpv|vph", column.lower()) and (types := parse_hpv_types(column)):
        return f"hpv:{','.join(types)}"
    for length in range(len(words) - 1, 0, -1):
        for kind in TEST_KINDS:
            if _FIELD_BY_KEY.get("".join(words[:length])) == kind:
                with suppress(AmbiguousResultError):
                    parsed = parse_result_text(kind, " ".join(words[length:]))
                    if parsed and parsed.result:
                        value = ",".join(parsed.types) or parsed.grade or parsed.result
                        return (
                            field if (field := f"{kind}:{value}") in REGISTER_FIELDS or parsed.types else None
                        )
    return None


def is_register_field(field: str) -> bool:
    return field in REGISTER_FIELDS or bool(re.fullmatch(r"hpv:(other|\d\d?)([,/](other|\d\d?))*", field))


def is_result_heading(column: str) -> bool:
    """Return whether `column` says that it holds a result, so that "yes" cannot mean only "done"."""
    return normalize_name(column) in _RESULT_HEADINGS


def is_marked_ignored(column: str) -> bool:
    """Return whether the heading of `column` starts with "Ignore"."""
    return split_words(column)[:1] in (["ignore"], ["ignorar"], ["ignorer"]) or column == PROBLEM_COLUMN


def is_clerical(column: str) -> bool:
    return normalize_name(column) in _CLERICAL_KEYS


def has_clinical_name(column: str) -> bool:
    return bool(_CLINICAL_PATTERN.search(" ".join(split_words(column))))


def mentions_abnormal_result(text: str) -> bool:
    """Return whether any one or two consecutive words of `text` state a positive result or a specific grade."""
    words = text.split()
    for phrase in (*words, *map(" ".join, pairwise(words))):
        for kind in ("cytology", "biopsy"):
            with suppress(AmbiguousResultError):
                parsed = parse_result_text(kind, phrase) if len(phrase) > 2 else None
                if parsed and parsed.result == "positive" and phrase not in ("low", "high"):
                    return True
    return False
