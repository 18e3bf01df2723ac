"""A valid request for every route, with the roles that may send it and the status that they get."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pyotp
from clinic.harness import ANSWERS, PASSWORD, assert_success, format_days_ago
from clinic.sealing import seal_entry, send_offline_entry

import cervirisk
from cervirisk.clinic.services.importing.importer import import_register
from cervirisk.clinic.stores.actor import OPERATOR
from cervirisk.tables.sources import MemoryFile

ALL_ROLES = frozenset({"anonymous", "unenrolled", "woman", "staff", "admin"})
SIGNED_IN = ALL_ROLES - {"anonymous"}
ENROLLED = SIGNED_IN - {"unenrolled"}
STAFF = frozenset({"staff", "admin"})
ADMIN = frozenset({"admin"})
WOMAN = frozenset({"woman"})
NEW_PASSWORD = "walnut kettle harbour nine"


def create_role_client(server, role):
    if role == "anonymous":
        return server.create_client()
    if role == "unenrolled":
        return server.create_user("admin", enrol_second_factor=False)
    return server.create_user(role)


def generate_name():
    return f"user{secrets.token_hex(6)}"


class RouteData:
    """Creates, on first use, the records that one request refers to.

    A record belongs to `client` if its role can own one, and otherwise to `admin` or a new woman.
    """

    def __init__(self, server, admin, client, role):
        self.server = server
        self.admin = admin
        self.client = client
        self.role = role
        self.list_name = "samples"

    @cached_property
    def patient_id(self):
        return self.admin.create_assessment(person={"phone": "555 0100"})

    @cached_property
    def merged_id(self):
        merged_id = self.admin.create_assessment()
        assert_success(self.admin.post(f"/patients/{self.patient_id}/merges", json={"patient_id": merged_id}))
        return merged_id

    @cached_property
    def entry_id(self):
        (result,) = self.admin.record_result(self.patient_id, "via", "negative")["results"]
        return result["id"]

    @cached_property
    def recall_entry_id(self):
        chart = assert_success(
            self.admin.post(f"/patients/{self.patient_id}/calls", json={"outcome": "no_answer"})
        )
        return chart["recall"]["last_call"]["id"]

    @cached_property
    def sample_result(self):
        (sample,) = self.admin.record_result(self.patient_id, "hpv", "pending")["results"]
        return {"patient_id": self.patient_id, "sample_id": sample["id"], "result": "negative"}

    @cached_property
    def assessment_id(self):
        if self.role in STAFF:
            (assessment,) = self.admin.fetch_all_items("/assessments", patient_id=self.patient_id)
            return assessment["id"]
        owner = self.client if self.role == "woman" else self.server.create_user("woman")
        return assert_success(owner.post("/assessments", json={"answers": ANSWERS}), 201)["id"]

    @cached_property
    def token_id(self):
        owner = self.client if self.role in ENROLLED else self.admin
        return assert_success(owner.post("/tokens", json={"password": PASSWORD, "label": "script"}), 201)[
            "id"
        ]

    @cached_property
    def held_id(self):
        # The birth date contradicts the age in ANSWERS, so the entry is held.
        patient = {"name": generate_name(), "birth_date": "1950-01-01"}
        assert send_offline_entry(self.admin, patient) == "held"
        return assert_success(self.admin.get("/outbox"))["items"][0]["id"]

    @cached_property
    def user_id(self):
        return self.server.create_user("staff", enrol_second_factor=False).id

    @cached_property
    def import_id(self):
        upload = MemoryFile("may.csv", f"Name,ID,Age\n{generate_name()},{generate_name()},31\n".encode())
        return import_register(self.server.clinic, OPERATOR, upload, save=True).id

    @cached_property
    def model_id(self):
        return cervirisk.load_model().id

    @cached_property
    def totp_code(self):
        owner = self.client if self.role in SIGNED_IN else self.server.create_user("woman")
        offer = assert_success(owner.post("/account/second-factor", json={"password": PASSWORD}))
        return pyotp.TOTP(offer["secret"]).now()

    @cached_property
    def sealed_entry(self):
        return seal_entry(self.admin, {"name": generate_name()})

    @property
    def patient_reference(self):
        """The field with which staff name a patient. A woman's own requests have none."""
        return {} if self.role == "woman" else {"patient_id": self.patient_id}


@dataclass(frozen=True)
class RouteCase:
    roles: frozenset[str]
    status: int
    body: dict | bytes | Callable | None = None
    query: Callable | None = None
    changes_account: bool = False
    """Whether success ends the client's session or changes its credentials."""


def reference_other_patient(data):
    return {"patient_id": data.admin.create_assessment()}


PASSWORD_BODY = {"password": PASSWORD}
FHIR_BODY = {
    "resourceType": "QuestionnaireResponse",
    "status": "completed",
    "item": [{"linkId": "age", "answer": [{"valueDecimal": 34}]}],
}
ROUTE_CASES = {
    "POST /api/v1/risk": RouteCase(ALL_ROLES, 200, {"answers": ANSWERS}),
    "POST /api/v1/reminder": RouteCase(ALL_ROLES, 200, {"due": "2040-01-01"}),
    "GET /fhir/metadata": RouteCase(ALL_ROLES, 200),
    "GET /fhir/Questionnaire/cervirisk": RouteCase(ALL_ROLES, 200),
    "GET /fhir/StructureDefinition/next-step": RouteCase(ALL_ROLES, 200),
    "GET /fhir/OperationDefinition/assess": RouteCase(ALL_ROLES, 200),
    "POST /fhir/QuestionnaireResponse/$assess": RouteCase(ALL_ROLES, 200, FHIR_BODY),
    "POST /api/v1/account": RouteCase(
        ALL_ROLES, 201, lambda data: {"username": generate_name()} | PASSWORD_BODY
    ),
    "POST /api/v1/session": RouteCase(
        ALL_ROLES, 200, lambda data: {"username": data.server.create_user("woman").name} | PASSWORD_BODY
    ),
    "GET /api/v1/session": RouteCase(ALL_ROLES, 200),
    "DELETE /api/v1/session": RouteCase(ALL_ROLES, 204, changes_account=True),
    "POST /api/v1/account/password": RouteCase(
        SIGNED_IN, 204, PASSWORD_BODY | {"new_password": NEW_PASSWORD}, changes_account=True
    ),
    "POST /api/v1/account/second-factor": RouteCase(SIGNED_IN, 200, PASSWORD_BODY),
    "POST /api/v1/account/second-factor/confirm": RouteCase(
        SIGNED_IN, 200, lambda data: {"code": data.totp_code}, changes_account=True
    ),
    "GET /api/v1/tokens": RouteCase(ENROLLED, 200),
    "POST /api/v1/tokens": RouteCase(ENROLLED, 201, PASSWORD_BODY | {"label": "script"}),
    "DELETE /api/v1/tokens/{token_id}": RouteCase(ENROLLED, 204),
    "POST /api/v1/assessments": RouteCase(
        ENROLLED, 201, lambda data: {"answers": ANSWERS} | data.patient_reference
    ),
    "GET /api/v1/assessments": RouteCase(ENROLLED, 200, query=lambda data: data.patient_reference),
    "GET /api/v1/assessments/{assessment_id}": RouteCase(ENROLLED, 200),
    "DELETE /api/v1/assessments/{assessment_id}": RouteCase(WOMAN, 204),
    "GET /api/v1/account/download": RouteCase(WOMAN, 200),
    "POST /api/v1/account/erase": RouteCase(WOMAN, 204, PASSWORD_BODY, changes_account=True),
    "GET /api/v1/worklist": RouteCase(STAFF, 200),
    "GET /api/v1/recalls": RouteCase(STAFF, 200),
    "GET /api/v1/lists/{list_name}": RouteCase(STAFF, 200),
    "POST /api/v1/lists/{list_name}/search": RouteCase(STAFF, 200, {"text": "Simulated"}),
    "POST /api/v1/samples/results": RouteCase(STAFF, 201, lambda data: {"items": [data.sample_result]}),
    "POST /api/v1/patients/{patient_id}/calls": RouteCase(STAFF, 201, {"outcome": "no_answer"}),
    "POST /api/v1/patients/{patient_id}/appointments": RouteCase(STAFF, 201, {"date": format_days_ago(-7)}),
    "POST /api/v1/patients/{patient_id}/text-consents": RouteCase(STAFF, 201, {"is_given": True}),
    "DELETE /api/v1/patients/{patient_id}/recall-entries/{recall_entry_id}": RouteCase(STAFF, 200),
    "GET /api/v1/dashboard": RouteCase(STAFF, 200),
    "POST /api/v1/patients": RouteCase(
        STAFF,
        201,
        lambda data: {"name": generate_name(), "birth_date": "1990-01-01", "not_a_duplicate": True},
    ),
    "POST /api/v1/patients/search": RouteCase(STAFF, 200, {"text": "Simulated"}),
    "POST /api/v1/patients/matches": RouteCase(STAFF, 200, {"name": "Simulated"}),
    "POST /api/v1/patients/{patient_id}/details": RouteCase(
        STAFF, 200, {"typed": {"name": "Ana Sol", "address": "Ahero"}, "accept": []}
    ),
    "GET /api/v1/patients/{patient_id}": RouteCase(STAFF, 200),
    "PATCH /api/v1/patients/{patient_id}": RouteCase(
        STAFF, 200, {"was": {"phone": "555 0100"}, "now": {"phone": "555 0199"}}
    ),
    "POST /api/v1/patients/{patient_id}/results": RouteCase(
        STAFF, 201, {"kind": "hpv", "result": "negative", "date": format_days_ago(0)}
    ),
    "PATCH /api/v1/patients/{patient_id}/entries/{entry_id}": RouteCase(
        STAFF, 200, {"was": {"withdrawn": False}, "now": {"withdrawn": True}}
    ),
    "POST /api/v1/patients/{patient_id}/merges": RouteCase(STAFF, 200, reference_other_patient),
    "DELETE /api/v1/patients/{patient_id}/merges/{merged_id}": RouteCase(STAFF, 200),
    "POST /api/v1/patients/{patient_id}/entries/{entry_id}/move": RouteCase(
        STAFF, 200, reference_other_patient
    ),
    "POST /api/v1/patients/{patient_id}/distinct": RouteCase(ADMIN, 204, reference_other_patient),
    "GET /api/v1/duplicates": RouteCase(ADMIN, 200),
    "GET /api/v1/suspect-records": RouteCase(ADMIN, 200),
    "DELETE /api/v1/suspect-records/{patient_id}": RouteCase(ADMIN, 204),
    "POST /api/v1/outbox": RouteCase(STAFF, 200, lambda data: data.sealed_entry),
    "POST /api/v1/visits": RouteCase(
        STAFF, 201, lambda data: {"assessment": {"answers": ANSWERS}, "patient_id": data.patient_id}
    ),
    "GET /api/v1/outbox": RouteCase(STAFF, 200),
    "POST /api/v1/outbox/{held_id}": RouteCase(
        STAFF, 201, lambda data: {"answers": ANSWERS, "patient_id": data.patient_id}
    ),
    "DELETE /api/v1/outbox/{held_id}": RouteCase(STAFF, 204),
    "DELETE /api/v1/patients/{patient_id}": RouteCase(ADMIN, 204),
    "GET /api/v1/contact": RouteCase(ALL_ROLES, 200),
    "PUT /api/v1/contact": RouteCase(ADMIN, 200, {"address": "1 Market Road"}),
    "GET /api/v1/users": RouteCase(ADMIN, 200),
    "POST /api/v1/users": RouteCase(ADMIN, 201, lambda data: {"username": generate_name()} | PASSWORD_BODY),
    "PATCH /api/v1/users/{user_id}": RouteCase(ADMIN, 200, {"disabled": True}),
    "GET /api/v1/models": RouteCase(ADMIN, 200),
    "POST /api/v1/models": RouteCase(ADMIN, 201, lambda data: cervirisk.load_model().content),
    "POST /api/v1/models/{model_id}/activate": RouteCase(ADMIN, 200),
    "POST /api/v1/models/{model_id}/deactivate": RouteCase(ADMIN, 200),
    "POST /api/v1/imports": RouteCase(
        ADMIN, 200, b"Name,Age,Date\nAna Sol,31,2024-03-01\n", query=lambda data: {"save": True}
    ),
    "POST /api/v1/imports/review": RouteCase(
        ADMIN, 200, {"name": "may.csv", "content": "TmFtZSxBZ2UKQmVhIEx1bmEsNDQK", "save": True}
    ),
    "GET /api/v1/imports": RouteCase(ADMIN, 200),
    "POST /api/v1/imports/{import_id}/undo": RouteCase(ADMIN, 200),
    "GET /api/v1/settings": RouteCase(ADMIN, 200),
    "PATCH /api/v1/settings": RouteCase(ADMIN, 200, {"time_zone": "UTC"}),
    "GET /api/v1/key": RouteCase(ADMIN, 200),
    "POST /api/v1/key/confirm-copy": RouteCase(
        ADMIN, 204, lambda data: {"id": data.server.clinic.vault.keyring.current_key_id}
    ),
    "GET /api/v1/export": RouteCase(ADMIN, 200),
    "GET /api/v1/audit": RouteCase(ADMIN, 200),
}


def send_route_requests(server, admin, role):
    """Send every route's request as `role`, and yield the route and its response."""
    shared_client = create_role_client(server, role)
    for route, case in ROUTE_CASES.items():
        client = create_role_client(server, role) if case.changes_account else shared_client
        data = RouteData(server, admin, client, role)
        method, path = route.split()
        path = path.format(**{name: getattr(data, name) for name in re.findall(r"{(\w+)}", path)})
        body = case.body(data) if callable(case.body) else case.body
        payload = {"content": body} if isinstance(body, bytes) else {"json": body}
        query = case.query(data) if case.query else None
        yield route, client.request(method, server.url + path, params=query, **payload)
