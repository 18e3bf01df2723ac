"""The programme's indicators."""

from cervirisk.clinic.domain.indicators import Dashboard, compute_dashboard
from cervirisk.clinic.services.clinic import Clinic


def read_dashboard(clinic: Clinic) -> Dashboard:
    """Return today's indicators. They identify no patient, so the read is not audited."""
    return compute_dashboard(clinic.patient_index.load_table(), clinic.vault.get_current_date())
