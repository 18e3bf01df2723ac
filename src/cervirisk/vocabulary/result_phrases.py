"""The phrases that denote results, in English, Spanish, French and Portuguese (model-translated).

Each table maps a meaning to its phrases, separated by "|". Case, accents and punctuation are ignored.
"""

type PhraseTable = dict[str, str]

# fmt: off
_STATUS: PhraseTable = {
    "positive": "positive|positivo|positiva|positif|pos|+|+ve|abnormal|anormal|anormale|alterado|alterada",
    "negative": "negative|negativo|negativa|négatif|neg|-|-ve|normal|normale|within normal limits|wnl|nad|"
                "no abnormality|no abnormality detected|sin alteraciones|sem alterações|sans anomalie",
    "inadequate": "inadequate|unsatisfactory|unsat|invalid|inconclusive|indeterminate|insufficient|unclear|equivocal|"
                  "not satisfactory|not adequate|error|inadecuado|inadecuada|insatisfactorio|insatisfactoria|"
                  "no satisfactoria|no satisfactorio|inválido|inválida|indeterminado|indeterminada|insuficiente|"
                  "no concluyente|inadéquat|insatisfaisant|non satisfaisant|invalide|indéterminé|ininterprétable|"
                  "non concluant|inadequado|inadequada|insatisfatório|insatisfatória|inconclusivo|inconclusiva",
    "pending": "pending|awaited|awaiting|in progress|pendiente|en proceso|en attente|en cours|pendente|aguardando",
    "unknown": "unknown|not known|don't know|desconocido|desconocida|no sabe|inconnu|inconnue|ne sait pas|"
               "desconhecido|desconhecida|não sabe",
}
_COMMON: PhraseTable = {
    "not_done": "none|not done|not tested|not taken|not performed|refused|declined|no realizado|no realizada|"
                "no se realizó|ninguno|ninguna|rechazado|rechazó|non fait|non réalisé|non réalisée|aucun|aucune|refus|"
                "refusé|não realizado|não realizada|nenhum|nenhuma|recusou|recusado",
    "doubt": "?|or|o|ou|vs|versus|possible|possibly|probable|rule out|r/o|posible|possível|provável",
    "filler": "and|y|et|e",
}
_TEST_FILLER = ("result|results|resultado|résultat|test|prueba|teste|for|para|pour|of|de|do|with|con|avec|com|"
                "evaluation|evaluación|avaliação|sample|specimen|muestra|amostra|prélèvement")
_REACTIVITY: PhraseTable = {
    "positive": "reactive|reactivo|reactiva|réactif|reagente",
    "negative": "non reactive|nonreactive|not reactive|no reactivo|no reactiva|non réactif|não reagente",
}
# Not for an HIV status, where "not detected" usually describes the viral load of a woman who has HIV.
_DETECTION: PhraseTable = {
    "positive": "detected|detectado|detectable|détecté|detectável",
    "negative": "not detected|undetected|none detected|no detectado|no detectable|non détecté|não detectado|"
                "não detectável",
}
_CANCER = ("cancer|carcinoma|carcinome|cancro|scc|adenocarcinoma|adénocarcinome|adenocarcinoma invasor|"
           "squamous cell carcinoma|carcinoma escamoso|carcinoma de células escamosas|carcinoma epidermoide|"
           "carcinome épidermoïde|malignant|malignancy|maligno|icc|invasive|microinvasive|invasor|invasivo|"
           "microinvasor|invasif|adenosquamous carcinoma|small cell carcinoma|clear cell carcinoma|"
           "neuroendocrine carcinoma|carcinoma adenoescamoso|carcinome adénosquameux")
_CANCER_FILLER = "cervical|cervix|du col"
_SUSPICION = "suspicious|suspected|suspect|suspicion|sospecha|sospechoso|sospechosa|suspeita|suspeito"
_SUSPECTED_INVASION = "suspicious for invasion|suspicion d'invasion|sospecha de invasión|suspeita de invasão"
_LOW_GRADE = "low|low grade|bajo grado|bas grade|baixo grau"
_HIGH_GRADE = "high|high grade|alto grado|haut grade|alto grau"
_LSIL = f"lsil|lgsil|lie-bg|liebg|lei-bg|leibg|{_LOW_GRADE}"
_HSIL = f"hsil|hgsil|lie-ag|lieag|lei-ag|leiag|lie-hg|liehg|{_HIGH_GRADE}"
_LESION_FILLER = "squamous|lesion|lesions|escamosa|lesão|malpighienne"
_INTRAEPITHELIAL: PhraseTable = {
    "intraepithelial": "intraepithelial|intra-epithelial|sil|lie|lei|intraepitelial|intra-epitelial|"
                       "intraépithéliale|intra-épithéliale",
}
_AIS = "ais|adenocarcinoma in situ|adénocarcinome in situ"
_NO_LESION = ("nilm|negative for intraepithelial lesion or malignancy|"
              "negative for intraepithelial lesions or malignancy|"
              "no intraepithelial lesion or malignancy|no lesion|no cin|no dysplasia|"
              "no dysplasia or malignancy|negative for dysplasia or malignancy|negative for dysplasia and malignancy|"
              "no evidence of dysplasia or malignancy|no evidence of dysplasia|"
              "negative for dysplasia|negativo para lesión intraepitelial o malignidad|"
              "negativa para lesión intraepitelial o malignidad|sin lesión|"
              "absence de lésion intraépithéliale ou de malignité|absence de lésion intra-épithéliale ou de malignité|"
              "absence de lésion|négatif pour lésion intraépithéliale ou malignité|"
              "negativo para lesão intraepitelial ou malignidade|sem lesão")
# On a smear these mean normal. On a biopsy they do not exclude CIN.
_NO_MALIGNANCY = "negative for malignancy|no evidence of malignancy|negativo para malignidad|negativo para malignidade"
_BENIGN = ("benign|cervicitis|chronic cervicitis|inflammation|inflammatory|reactive changes|metaplasia|benigno|benigna|"
           "cervicitis crónica|inflamación|inflamatorio|inflamatoria|bénin|bénigne|cervicite|cervicite chronique|"
           "cervicite crônica|inflammatoire|inflamação|métaplasie|atrophy|atrophic|atrofia|atrophie|"
           "acute and chronic cervicitis|acute cervicitis|reactive cellular changes")
_HISTOLOGY_FILLER = (
    "well differentiated|moderately differentiated|poorly differentiated|keratinizing|keratinising|non keratinizing|"
    "non keratinising|nonkeratinizing|endocervical|endocervical type|usual type|tissue|diagnosis|"
    "glandular involvement|glandular extension|hpv changes|hpv effect|koilocytosis|koilocytic changes|"
    "bien diferenciado|moderadamente diferenciado|poco diferenciado|pouco diferenciado|bem diferenciado|"
    "queratinizante|no queratinizante|não queratinizante|extensión glandular|extensão glandular|"
    "bien différencié|moyennement différencié|peu différencié|kératinisant|non kératinisant|extension glandulaire")
"""Descriptions that change no grade. Alone, they state no result."""


def _spell_cin(*numerals: str) -> str:
    prefixes = ("cin ", "nic ", "cin grade ", "cervical intraepithelial neoplasia ",
                "neoplasia intraepitelial cervical ",
                "cervical intraepithelial neoplasia grade ", "néoplasie intraépithéliale cervicale ", "cin", "nic")
    return "|".join(prefix + numeral for prefix in prefixes for numeral in numerals)


_CIN1 = _spell_cin("1", "i") + "|mild dysplasia|mild dyskaryosis|displasia leve|dysplasie légère"
_CIN2 = _spell_cin("2", "ii", "1-2", "i-ii") + (
    "|moderate dysplasia|moderate dyskaryosis|displasia moderada|dysplasie modérée")
_CIN3 = _spell_cin("3", "iii", "2-3", "ii-iii") + (
    "|severe dysplasia|severe dyskaryosis|displasia severa|displasia grave|"
    "displasia acentuada|dysplasie sévère|cis|carcinoma in situ|carcinome in situ|cancer in situ|"
    "squamous cell carcinoma in situ")
_TEST: tuple[PhraseTable, ...] = (_COMMON, _STATUS, {"filler": _TEST_FILLER})
_SUSPECTED_CANCER: PhraseTable = {
    "suspected_cancer": f"{_SUSPECTED_INVASION}|{_CANCER}", "suspicion": _SUSPICION, "filler": _CANCER_FILLER,
}

PHRASES: dict[str, tuple[PhraseTable, ...]] = {
    "hpv": (*_TEST, _REACTIVITY, _DETECTION, {
        "negative": "no hpv detected|no hr hpv detected|no high risk hpv detected",
        "other": "other|others|12 other|otro|otros|autre|autres|outro|outros|ohr|non 16/18|not 16/18|no 16/18|"
                 "não 16/18",
        "high_risk": "hr|hrhpv|high risk|ar|alto riesgo|haut risque|alto risco",
        "filler": "hpv|vph|pvh|dna|adn|type|types|tipo|tipos|genotype|genotypes|genotipo|genotipos|à",
    }),
    "via": (*_TEST, _SUSPECTED_CANCER, {"positive": "acetowhite|acetoblanco|acetobranco", "filler": "via|ivaa|iva"}),
    "cytology": (*_TEST, _INTRAEPITHELIAL, {
        "negative": f"{_NO_LESION}|{_NO_MALIGNANCY}",
        "benign": _BENIGN,
        "positive": "cin|nic",
        "asc_us": "asc-us|ascus|atypical squamous cells of undetermined significance|"
                  "células escamosas atípicas de significado indeterminado|"
                  "células escamosas atípicas de significado incierto|"
                  "atypies des cellules malpighiennes de signification indéterminée",
        "lsil": f"{_LSIL}|{_CIN1}",
        "asc_h": "asc-h|asch|atypical squamous cells cannot exclude hsil|lsil cannot exclude hsil|"
                 "atypical squamous cells cannot exclude high grade|asc-h cannot exclude hsil",
        "agc": "agc|agus|acg|agc-nos|atypical glandular cells|células glandulares atípicas|"
               "atypies des cellules glandulaires",
        "hsil": f"{_HSIL}|{_CIN2}|{_CIN3}",
        "ais": _AIS,
        "cancer": f"{_CANCER}|{_SUSPECTED_INVASION}",
        "suspicion": _SUSPICION,
        "filler": f"{_LESION_FILLER}|{_CANCER_FILLER}|cytology|pap|smear|citología|cytologie|frottis",
    }),
    "dual_stain": (*_TEST, {"filler": "dual stain|p16/ki-67|tinción dual|double marquage|dupla marcação"}),
    "schiller": (*_TEST, {"filler": "schiller|vili"}),
    "colposcopy": (*_TEST, _INTRAEPITHELIAL, _SUSPECTED_CANCER, {
        "negative": _NO_LESION,
        "benign": _BENIGN,
        "positive": "cin|nic",
        "low": f"{_LSIL}|{_CIN1}|minor|grade 1|grado 1|grau 1|menor|mineur|tag 1",
        "high": f"{_HSIL}|{_CIN2}|{_CIN3}|{_AIS}|major|grade 2|grado 2|grau 2|mayor|maior|majeur|tag 2",
        "filler": f"{_LESION_FILLER}|colposcopy|colposcopia|colposcopie",
    }),
    "biopsy": (*_TEST, _INTRAEPITHELIAL, {
        "negative": _NO_LESION,
        "benign": _BENIGN,
        "positive": "cin|nic",
        "cin1": f"{_CIN1}|{_LSIL}",
        # Histological HSIL is CIN2 or CIN3, so it denotes the lower bound unless the text also names CIN3.
        "cin2": f"{_CIN2}|{_HSIL}",
        "cin3": _CIN3,
        "ais": _AIS,
        "cancer": _CANCER,
        "suspicion": f"{_SUSPICION}|{_SUSPECTED_INVASION}",
        "filler": f"{_LESION_FILLER}|{_CANCER_FILLER}|{_HISTOLOGY_FILLER}|biopsy|biopsia|biopsie|histology",
    }),
    "unknown": _TEST,
    "treatment": (_COMMON, {
        "not_done": "referred|referred for|referral|pending|awaited|booked|booked for|scheduled|scheduled for|"
                    "postponed|"
                    "deferred|not treated|referida|referido|derivada|derivado|pendiente|programado|programada|référée|"
                    "en attente|reporté|encaminhada|pendente|agendado|adiado",
        "done": "treated|done|ablation|ablación|ablação|tratada|realizado|realizada|traitée",
        "other": "other|otro|autre|outro|laser|laser ablation|electrocautery|diathermy|electrocauterización|"
                 "eletrocauterização",
        "cryotherapy": "cryotherapy|cryo|cryosurgery|crioterapia|crio|cryothérapie|criocirugía",
        "thermal_ablation": "thermal ablation|thermoablation|thermo-ablation|thermocoagulation|thermo-coagulation|"
                            "thermal coagulation|cold coagulation|ablación térmica|termoablación|termocoagulación|"
                            "ablation thermique|ablação térmica|termoablação|termocoagulação",
        "excision": "excision|leep|lletz|loop excision|cone|cone biopsy|laser cone|conization|conisation|"
                    "cold knife cone|"
                    "ckc|escisión|conización|cono|asa leep|rad|résection à l'anse diathermique|exérèse|excisão|"
                    "conização|caf|ezt",
        "hysterectomy": "hysterectomy|total hysterectomy|histerectomía|hystérectomie",
        "filler": "+",
    }),
    "examination": (_COMMON, _SUSPECTED_CANCER, {
        "normal": _STATUS["negative"],
        "other_condition": "other condition|treated for something else|infection|cervicitis|polyp|infección|pólipo|"
                           "cervicite|polype|infecção",
        "filler": "for|of|de",
    }),
    "hiv": (_COMMON, _STATUS, _REACTIVITY, {
        "positive": "known positive|seropositive|seropositiva|soropositiva|on art|en tar|sous arv|em tarv",
        "negative": "seronegative|seronegativa|soronegativa",
        "filler": "hiv|vih",
    }),
}
"""The tables that apply to each result kind, and to an HIV status."""
# fmt: on
