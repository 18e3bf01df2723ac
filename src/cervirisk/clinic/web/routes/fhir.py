"""The FHIR R4 endpoints. They need no account and store nothing."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.responses import JSONResponse

from cervirisk.clinic.web.fhir import resources
from cervirisk.clinic.web.fhir.questionnaire import build_questionnaire
from cervirisk.clinic.web.fhir.responses import (
    Parameters,
    QuestionnaireResponse,
    build_subject_fields,
    parse_response,
)
from cervirisk.clinic.web.routes.public import compute_advice
from cervirisk.clinic.web.routing import CurrentClinic, StrictJsonRoute


class FhirJsonResponse(JSONResponse):
    media_type = resources.FHIR_MEDIA_TYPE


router = APIRouter(
    prefix="/fhir",
    tags=["FHIR R4"],
    route_class=StrictJsonRoute,
    default_response_class=FhirJsonResponse,
    responses={"4XX": {"description": "An OperationOutcome."}},
)


def _get_base_url(request: Request) -> str:
    return f"{request.base_url}fhir"


@router.get("/metadata")
async def get_capability_statement(request: Request) -> dict[str, Any]:
    return resources.build_capability_statement(_get_base_url(request))


@router.get("/Questionnaire/cervirisk")
async def get_questionnaire(request: Request) -> dict[str, Any]:
    return build_questionnaire(_get_base_url(request))


@router.get("/OperationDefinition/assess")
async def get_operation_definition(request: Request) -> dict[str, Any]:
    return resources.build_operation_definition(_get_base_url(request))


@router.get("/StructureDefinition/next-step")
async def get_next_step_definition(request: Request) -> dict[str, Any]:
    return resources.build_next_step_definition(_get_base_url(request))


@router.post("/QuestionnaireResponse/$assess")
async def assess_response(
    body: Annotated[QuestionnaireResponse | Parameters, Body(discriminator="resourceType")],
    request: Request,
    clinic: CurrentClinic,
) -> dict[str, Any]:
    """Takes a QuestionnaireResponse, bare or in Parameters, and returns a RiskAssessment. Nothing is stored."""
    response = body.parameter[0].resource if isinstance(body, Parameters) else body
    subject_fields = build_subject_fields(response)
    advice = await compute_advice(request, parse_response(response))
    return resources.build_risk_assessment(
        advice, subject_fields, clinic.vault.get_current_time(), _get_base_url(request)
    )
