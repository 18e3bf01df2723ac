"""Request builders and accessors that the tests of patient records share."""

from clinic.harness import ANSWERS, assert_success, format_days_ago

SECONDS_PER_DAY = 86_400


def create_nurse(server, *, days_ago):
    """Set the server's clock to `days_ago` days before now, and return a staff client signed in at that time."""
    server.clock_offset = -days_ago * SECONDS_PER_DAY
    return server.create_user("staff")


def build_result(kind, result, date, **fields):
    """Return a result's JSON. An integer `date` is a number of days ago; text and None are sent unchanged."""
    date = format_days_ago(date) if isinstance(date, int) else date
    return {"kind": kind, "result": result, "date": date, **fields}


def reassess_patient(client, patient_id, answers=(), **fields):
    """Store another assessment of a registered patient, and return it."""
    body = {"answers": ANSWERS | dict(answers), "patient_id": patient_id, **fields}
    return assert_success(client.post("/assessments", json=body), 201)


def send_correction(client, patient_id, entry_id=None, **changes):
    """Correct an entry or, without `entry_id`, the details. Each of `changes` is an (old, new) pair."""
    body = {
        "was": {name: old for name, (old, _new) in changes.items()},
        "now": {name: new for name, (_old, new) in changes.items()},
    }
    path = f"/patients/{patient_id}/entries/{entry_id}" if entry_id else f"/patients/{patient_id}"
    return client.patch(path, json=body)


def fetch_chart(client, patient_id):
    return assert_success(client.get(f"/patients/{patient_id}"))


def fetch_reason(client, patient_id):
    return fetch_chart(client, patient_id)["advice"]["next_step"]["reason"]


def search_patients(client, text):
    return assert_success(client.post("/patients/search", json={"text": text}))


def get_step(chart):
    """Return the code and the reason of the chart's next step."""
    step = chart["advice"]["next_step"]
    return step["code"], step["reason"]
