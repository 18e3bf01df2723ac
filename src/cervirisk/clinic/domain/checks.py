"""Assessment of a standalone check, which has no patient record."""

from datetime import date

from cervirisk.clinic.domain.estimates import RiskEstimator
from cervirisk.clinic.domain.forms import CheckForm
from cervirisk.clinic.domain.history import build_check_history
from cervirisk.clinic.domain.verdicts import Verdict, assess_history
from cervirisk.guidance import Programme


def assess_check(check: CheckForm, today: date, estimator: RiskEstimator, programme: Programme) -> Verdict:
    """Return the verdict on `check`, from its own answers and self-reported history alone."""
    return assess_history(build_check_history(check, today), check.get_answers(), today, estimator, programme)
