"""Recognition of the outcomes to which the questionnaire's directions apply."""

import re

from cervirisk.vocabulary.names import split_words

_CERVICAL_WORD_PATTERN = re.compile(
    r"cervix|cervic\w+|cacx|(cin|nic|hsil|lsil)\d?(plus)?|ais|(pre)?cancer\w*|carcinom\w+|malignan\w+|lesi[oa]\w+"
    r"|d[iy]splasi\w+|neoplasi\w+|biops\w+|histolog\w+|c[iy]tolog\w+|[ck]olposcop\w+|hinselmann|schiller"
    r"|pap|smear|via|any"
)
# Any other word, as in "breast cancer" or "missed biopsy", makes the name a different outcome.
_QUALIFIER_PATTERN = re.compile(
    r"\d+|i+|ca|dx|has|is|or|to|of|de|du|do|la|plus|worse|high|grade|alto|grado|pre|invasi\w+|confirm\w+"
    r"|diagnos\w+|pos|positi\w+|a(b)?norma\w+|result\w*|outcome|status|test|prueba|col|colo|cuello|uter\w+"
    r"|intraepit\w+|incident|prevalent|within|\d*(y|yr|years?)"
)


def is_cervical_outcome(name: str) -> bool:
    """Return whether the column `name` denotes cervical precancer, cancer, or a test result for them.

    >>> [is_cervical_outcome(name) for name in ("CIN2+", "Biopsy result", "missed_biopsy", "breast_cancer")]
    [True, True, False, False]
    """
    words = [word for word in split_words(name) if not _QUALIFIER_PATTERN.fullmatch(word)]
    return bool(words) and all(map(_CERVICAL_WORD_PATTERN.fullmatch, words))
