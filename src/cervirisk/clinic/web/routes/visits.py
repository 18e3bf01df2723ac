"""A whole visit in one request."""

from cervirisk.clinic.domain.visits import NewVisit
from cervirisk.clinic.services import visits
from cervirisk.clinic.services.charts import evaluate_chart
from cervirisk.clinic.web.access import StaffWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router
from cervirisk.clinic.web.views import ChartView, build_chart_view

router = create_api_router("Staff")


@router.post("/visits", status_code=201)
def record_visit(form: NewVisit, clinic: CurrentClinic, actor: StaffWriter) -> ChartView:
    """Returns the chart. Responds with 409 and the similar patients if a new one may be a duplicate."""
    return build_chart_view(evaluate_chart(clinic, visits.record_visit(clinic, actor, form)))
