"""The FHIR R4 endpoints, validated with fhir.resources."""

import json

import pytest
from clinic.harness import ANSWERS, assert_success
from fhir.resources.R4B import get_fhir_model_class

ASSESS_PATH = "/fhir/QuestionnaireResponse/$assess"


@pytest.fixture(scope="module")
def client(shared_server):
    return shared_server.create_client()


def parse_resource(response, resource_type):
    """Assert that `response` is a valid resource of `resource_type`, and return its JSON."""
    assert response.headers["content-type"] == "application/fhir+json"
    get_fhir_model_class(resource_type).model_validate(response.json())
    assert response.json()["resourceType"] == resource_type
    return response.json()


def build_response(*extra_items):
    """Return a QuestionnaireResponse with `ANSWERS` and `extra_items`."""
    value_keys = {bool: "valueBoolean", int: "valueInteger"}
    items = [
        {"linkId": name, "answer": [{value_keys[type(value)]: value}]} for name, value in ANSWERS.items()
    ]
    return {
        "resourceType": "QuestionnaireResponse",
        "status": "completed",
        "subject": {"reference": "Patient/7"},
        "item": [*items, *extra_items],
    }


def build_coded_item(link_id, code):
    return {"linkId": link_id, "answer": [{"valueCoding": {"code": code}}]}


def test_the_questionnaire_and_the_capability_statement_are_valid(shared_server, client):
    questionnaire = parse_resource(
        client.get(f"{shared_server.url}/fhir/Questionnaire/cervirisk?lang=es"), "Questionnaire"
    )
    items = [item for parent in questionnaire["item"] for item in (parent, *parent.get("item", []))]
    items_by_link_id = {item["linkId"]: item for item in items}
    assert questionnaire["status"] == "active" and len(items_by_link_id) == len(items)
    assert {item["type"] for item in items} == {
        "boolean",
        "integer",
        "decimal",
        "choice",
        "date",
        "string",
        "group",
    }
    assert items_by_link_id["smokes_years"]["enableWhen"] == [
        {"question": "smokes", "operator": "=", "answerBoolean": True}
    ]
    assert items_by_link_id["hiv"] == {"linkId": "hiv", "text": "¿Vive con VIH?", "type": "boolean"}
    statement = parse_resource(client.get(f"{shared_server.url}/fhir/metadata"), "CapabilityStatement")
    (operation,) = statement["rest"][0]["resource"][-1]["operation"]
    assert parse_resource(client.get(operation["definition"]), "OperationDefinition")["code"] == "assess"


def test_a_month_precision_date_preserves_the_order_of_care(shared_server, client):
    def build_history_item(month, *items):
        date_item = {"linkId": "history.date", "answer": [{"valueDate": month}]}
        return {"linkId": "history", "item": [date_item, *items]}

    response = build_response(
        build_history_item("2024-01", build_coded_item("history.kind", "treatment")),
        build_history_item(
            "2024-12",
            build_coded_item("history.kind", "biopsy"),
            build_coded_item("history.result", "positive"),
        ),
    )
    assessment = parse_resource(client.post(shared_server.url + ASSESS_PATH, json=response), "RiskAssessment")
    assert assessment["mitigation"].startswith("See a nurse or doctor")


def test_a_response_gets_a_risk_assessment_in_percent(shared_server, client):
    def post_response(*extra_items):
        request_options = {
            "content": json.dumps(build_response(*extra_items)),
            "headers": {"content-type": "application/fhir+json"},
        }
        return client.post(shared_server.url + ASSESS_PATH, **request_options)

    assessment = parse_resource(post_response(), "RiskAssessment")
    risk = assert_success(client.post("/risk", json={"answers": ANSWERS}))["risk"]
    assert (assessment["status"], assessment["subject"]) == ("final", {"reference": "Patient/7"})
    (prediction,) = assessment["prediction"]
    assert prediction["probabilityDecimal"] == pytest.approx(100 * risk, abs=0.005)
    assert "probabilityRange" not in prediction
    positive = {
        "linkId": "history",
        "item": [build_coded_item("history.kind", "hpv"), build_coded_item("history.result", "positive")],
    }
    nested = {"linkId": "page-2", "item": [build_coded_item("symptoms", "pelvic_pain")]}
    for item in (positive, nested):
        assessment = parse_resource(post_response(item), "RiskAssessment")
        assert assessment["mitigation"].startswith("See a nurse or doctor") and "prediction" not in assessment
    for item in (
        build_coded_item("symptom", "pelvic_pain"),
        {"linkId": "age", "answer": [{"valueInteger": 60}]},
    ):
        assert post_response(item).status_code == 422
        outcome = parse_resource(post_response(item), "OperationOutcome")
        assert item["linkId"] in outcome["issue"][0]["diagnostics"]


def wrap_in_parameters(response, name="response"):
    return {"resourceType": "Parameters", "parameter": [{"name": name, "resource": response}]}


def test_parameters_body_gives_the_same_assessment_with_the_step_in_an_extension(shared_server, client):
    response = build_response(build_coded_item("symptoms", "pelvic_pain"))
    get_fhir_model_class("Parameters").model_validate(wrap_in_parameters(response))
    bare, wrapped = (
        parse_resource(client.post(shared_server.url + ASSESS_PATH, json=body), "RiskAssessment")
        | {"occurrenceDateTime": None}
        for body in (response, wrap_in_parameters(response))
    )
    assert bare == wrapped and bare["code"] == {"text": "Cervical screening check"}
    advice = assert_success(client.post("/risk", json={"answers": ANSWERS, "symptoms": ["pelvic_pain"]}))
    (extension,) = bare["extension"]
    assert extension["valueCoding"]["code"] == advice["next_step"]["code"]
    assert parse_resource(client.get(extension["url"]), "StructureDefinition")["url"] == extension["url"]


def test_subject_keeps_its_typed_identifier_and_contained_resources(shared_server, client):
    coding = {"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "MR"}
    identifier = {"use": "usual", "type": {"coding": [coding]}, "value": "7", "period": {"start": "2020"}}
    subject = {"reference": "#p", "type": "Patient", "identifier": identifier}
    contained = [
        {"resourceType": "Patient", "id": "p", "managingOrganization": {"reference": "#o"}},
        {"resourceType": "Organization", "id": "o", "name": "Clinic"},
        {"resourceType": "Practitioner", "id": "n"},
    ]
    response = build_response() | {
        "subject": subject,
        "contained": contained,
        "author": {"reference": "#n"},
        "authored": "2026-01-01",
        "_status": {"extension": [{"url": "http://example.org/note", "valueString": "checked"}]},
    }
    get_fhir_model_class("QuestionnaireResponse").model_validate(response)
    assessment = parse_resource(client.post(shared_server.url + ASSESS_PATH, json=response), "RiskAssessment")
    assert (assessment["subject"], assessment["contained"]) == (subject, contained[:2])


MODIFIER = {"modifierExtension": [{"url": "http://example.org/about-a-relative", "valueBoolean": True}]}
SYMPTOM = build_coded_item("symptoms", "pelvic_pain")


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        (build_response() | MODIFIER, "modifierExtension"),
        (build_response(SYMPTOM | MODIFIER), "modifierExtension"),
        (
            build_response({"linkId": "symptoms", "answer": [SYMPTOM["answer"][0] | MODIFIER]}),
            "modifierExtension",
        ),
        (build_response() | {"contained": [{"resourceType": "Patient"} | MODIFIER]}, "modifierExtension"),
        (wrap_in_parameters(build_response()) | {"implicitRules": "http://example.org"}, "implicitRules"),
        (build_response({"linkId": "symptoms", "answers": SYMPTOM["answer"]}), '"answers"'),
        (build_response({"linkId": "page", "items": [SYMPTOM]}), '"items"'),
        (build_response() | {"symptoms": ["pelvic_pain"]}, '"symptoms"'),
        (build_response({"linkId": "history", "answer": SYMPTOM["answer"]}), "history"),
        (build_response() | {"subject": {"reference": "#absent"}}, "not contained"),
        (wrap_in_parameters(build_response(), "respons"), "'response'"),
    ],
)
def test_content_that_would_be_ignored_is_rejected(shared_server, client, body, expected_text):
    reply = client.post(shared_server.url + ASSESS_PATH, json=body)
    assert reply.status_code == 422
    assert expected_text in parse_resource(reply, "OperationOutcome")["issue"][0]["diagnostics"]
