"""Form state, warnings and printing, in Chromium at a phone viewport."""

from contextlib import closing

import pytest
from clinic.harness import ANSWERS, assert_success, format_days_ago
from clinic.sealing import send_offline_entry
from clinic.web.browser import AppDriver, list_step_labels
from playwright.sync_api import expect


@pytest.fixture
def app(browser, server):
    with closing(AppDriver(browser, server)) as app:
        app.audited_labels = list_step_labels(5) | {"sign-in", "sign-in-code", "queued"}
        yield app


@pytest.fixture
def nurse(server, app):
    client = server.create_user("admin", "nurse")
    app.sign_in("nurse", client.recovery_codes[0])
    app.expect_text("Nobody is waiting.")
    return client


def test_the_printout_omits_the_patients_answers(app, nurse):
    answers = {
        "hiv": True,
        "smokes": True,
        "hormonal_contraceptives": True,
        "hormonal_contraceptives_years": 15,
    }
    app.navigate_to(f"patient/{nurse.create_assessment(answers=answers)}")
    app.click_control("Details")
    app.expect_text("What raises it most")
    app.expect_text("Do an HPV test.")
    app.expect_text("HIV: Yes")
    app.expect_page("patient", "patient-hiv")
    app.page.emulate_media(media="print")
    app.expect_text("This is not your chance of having cancer")
    app.expect_page("patient", "patient-printed")
    printed_text = app.page.inner_text("body").lower()
    assert not [word for word in ("hiv", "smok", "contracept", "raises") if word in printed_text]


def test_a_failing_entry_does_not_block_the_outbox(app, nurse):
    patient_id = nurse.create_assessment()
    app.navigate_to(f"patient/{patient_id}")
    app.expect_text("Add a result")
    app.context.route("**/results", lambda route: route.abort())
    app.context.route("**/outbox", lambda route: route.abort())

    def queue_result(kind):
        app.navigate_to(f"record/{patient_id}")
        app.submit_form(kind=kind, result="negative")
        app.expect_page("queued")

    queue_result("via")
    # Her second entry is queued behind the first, and starts a flush, which must fail before the route changes.
    with app.page.expect_event("requestfailed", lambda request: request.url.endswith("/outbox")):
        queue_result("hpv")
    request_bodies = []

    def fail_first_entry(route):
        body = route.request.post_data
        if body:
            request_bodies.append(body)
        if body and body == request_bodies[0]:
            route.fulfill(status=500)
        else:
            route.continue_()

    app.context.route("**/outbox", fail_first_entry)  # the latest route takes precedence
    app.page.evaluate("dispatchEvent(new Event('online'))")
    app.expect_text("Entries on this device that the server could not save: 1.")
    app.expect_page("queued", "queued-failed")
    expect(app.page.locator("#notice")).to_be_hidden()
    assert [result["kind"] for result in assert_success(nurse.get(f"/patients/{patient_id}"))["results"]] == [
        "hpv"
    ]
    app.context.unroute("**/outbox")
    app.page.evaluate("dispatchEvent(new Event('online'))")
    app.expect_text("The waiting entries have been saved.")
    assert len(assert_success(nurse.get(f"/patients/{patient_id}"))["results"]) == 2


def test_urgent_held_entries_are_counted_and_sorted_first_across_pages(app, nurse):
    birth_date_field = {"birth_date": format_days_ago(365 * 60)}
    for index in range(60):
        assert send_offline_entry(nurse, {"name": f"Calm {index}"} | birth_date_field) == "held"
    for name in ("Ada", "Bea", "Cy"):
        assessment = {
            "answers": ANSWERS,
            "patient": {"name": name} | birth_date_field,
            "symptoms": ["pelvic_pain"],
        }
        assert send_offline_entry(nurse, None, assessment=assessment) == "held"
    inadequate_biopsy = {"kind": "biopsy", "result": "inadequate", "date": format_days_ago(3)}
    assert (
        send_offline_entry(nurse, None, patient_id="0" * 24, assessment=None, result=inadequate_biopsy)
        == "held"
    )
    app.page.reload()
    cards = app.page.locator("[data-held]")
    expect(cards).to_have_count(64)
    assert ["See first" in card for card in cards.all_inner_texts()] == [True] * 4 + [False] * 60
    expect(app.page.locator(".tiles .urgent strong")).to_have_text("4")
    expect(app.page.get_by_text("Nobody is waiting.")).to_have_count(0)
    nurse.create_assessment(symptoms=["weight_loss"])
    app.page.reload()
    expect(app.page.locator(".tiles .urgent strong")).to_have_text("5")


def test_changing_language_requires_confirmation_if_a_result_would_be_lost(app):
    app.click_control("Start the check")
    app.complete_check()
    app.expect_text("Your result")
    app.click_control("Español")
    app.expect_text("Changing the language clears")
    app.audit_page("language-warning")
    app.page.locator("dialog .secondary").click()
    app.expect_text("Your result")
    app.click_control("Español")
    app.confirm_dialog()
    expect(app.page.locator("html")).to_have_attribute("lang", "es")


def test_a_repeat_assessment_is_prefilled_with_the_previous_answers(app, nurse):
    answers = {"hiv": True, "smokes": True, "smokes_years": 9}
    patient_id = nurse.create_assessment(answers=answers, has_cervix=True, pregnant=True)
    app.navigate_to(f"assess/{patient_id}")
    app.expect_page("check", "check-again")
    app.submit_steps_unchanged(5)
    app.expect_text("Saved.")
    second, first = assert_success(nurse.get(f"/patients/{patient_id}"))["assessments"]
    assert (second["answers"], second["risk"]) == (first["answers"], first["risk"])
    assert (second["has_cervix"], second["pregnant"]) == (True, True)  # a pregnancy carries over within a day


def test_an_inconsistent_age_is_reported_and_a_visit_can_be_abandoned(app, nurse):
    app.click_control("New visit")
    app.record_visit(name="Wanda Mismatch", birth_date=format_days_ago(365 * 60), age=34)
    app.expect_text("Her age does not match her date of birth.")
    app.expect_page("visit", "visit-mismatch")
    app.click_control("Worklist")
    app.confirm_dialog()
    app.expect_text("Nobody is waiting.")


def test_recall_rows_link_to_the_phone_number_and_a_search_survives_navigation(app, nurse):
    nurse.create_assessment("Ada Okoro", person={"phone": "+254 (700) 123-456"})
    app.click_control("Recall")
    expect(app.page.get_by_role("link", name="Call Ada Okoro")).to_have_attribute("href", "tel:+254700123456")
    app.expect_page("recalls", "recalls-call")
    app.click_control("Patients")
    app.submit_form(text="oko")
    app.click_control("Ada Okoro")
    app.expect_text("For staff")
    app.page.go_back()
    expect(app.page.locator("[name=text]")).to_have_value("oko")
    expect(app.page.locator("[data-rows] li")).to_have_count(1)


def test_the_lists_and_the_chart_show_how_long_a_referral_has_been_open(app, nurse):
    patient_id = nurse.create_assessment("Bea Soto")
    assert_success(
        nurse.post(
            f"/patients/{patient_id}/results",
            json={"kind": "hpv", "result": "positive", "date": "2025-03-14"},
        )
    )
    app.page.reload()
    app.expect_text("HPV positive · waiting since 14 Mar 2025")
    app.expect_page("worklist", "worklist-waiting")
    app.click_control("Bea Soto")
    app.expect_text("She has been waiting since 14 March 2025.")
    app.expect_page("patient", "patient-waiting")


def test_an_upload_error_names_the_file_and_the_field(app, nurse):
    app.navigate_to("import")
    app.page.set_input_files(
        "[name=file]", {"name": "may.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2"}
    )
    app.submit_form(sheet="May")
    app.expect_text('"Sheet" is for workbooks, and may.csv is not one.')


def test_an_answer_that_the_app_does_not_ask_is_shown_with_its_label(app, nurse):
    app.navigate_to(f"patient/{nurse.create_assessment(answers={'stds': True, 'genital_herpes': True})}")
    expect(app.page.locator("dl div", has_text="herpes")).to_have_text("Genital herpesYes")


def test_a_month_is_not_shown_as_its_first_day(app, nurse):
    patient_id = nurse.create_assessment(history=[{"kind": "via", "result": "negative", "date": "2021-03"}])
    app.navigate_to(f"patient/{patient_id}")
    timeline_day = app.page.locator(".timeline > li").filter(has_text="as she reported")
    expect(timeline_day.locator("h3")).to_have_text("March 2021")


def test_a_new_password_can_be_shown(app):
    app.navigate_to("sign-up")
    app.expect_text("A user name has 3 to 64 letters or numbers, and no spaces.")
    app.page.get_by_label("Show the password").check()
    expect(app.page.locator("[name=password]")).to_have_attribute("type", "text")
