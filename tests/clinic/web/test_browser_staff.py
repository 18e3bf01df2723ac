"""The staff workflow from end to end, online and offline, in Chromium at a phone viewport."""

import re
from contextlib import closing

import pytest
from clinic.harness import PASSWORD, assert_success, build_location_options
from clinic.registers import simulate_register
from clinic.web.browser import AppDriver, list_step_labels
from playwright.sync_api import expect

import cervirisk

PATIENT = {"name": "Zoë <b>Quennell", "number": "K-77", "phone": "555 0100"}


def search_patients(nurse, text):
    return assert_success(nurse.post("/patients/search", json={"text": text}))["items"]


def drop_post_response(route):
    if route.request.method == "GET":
        route.continue_()
    else:
        route.fetch()
        route.abort()


@pytest.mark.parametrize("language", ["en", "es"])
def test_from_an_assessment_to_a_recalibrated_model_in_service(browser, server, run_cli, tmp_path, language):
    run_cli("clinic", "add-user", "matron", *build_location_options(server.location), input=PASSWORD)
    simulate_register(400).write_csv(tmp_path / "register.csv")
    with closing(AppDriver(browser, server, language)) as app:
        page = app.page
        app.sign_in("matron")
        app.enrol_second_factor()
        app.expect_text("Nobody is waiting.")

        app.click_control("New visit")
        app.record_visit(**PATIENT, age=34)
        app.expect_text("Saved.")
        app.click_control("Risk questionnaire")
        app.complete_check()
        app.expect_page("patient")
        expect(page.locator("h1")).to_have_text(PATIENT["name"])
        app.expect_text("Have a screening test now")
        app.expect_text("an abnormal biopsy")
        assert "Quennell" not in page.title()
        app.click_control("Add a result")
        app.expect_page("record")
        app.submit_form(kind="cytology", result="negative")
        app.expect_text("Come back for your next test")
        app.click_control("Correct")
        app.expect_page("record", "correction")
        app.submit_form(result="positive", why="Misread")
        app.expect_text("See a nurse or doctor")
        app.expect_text("After examination (staff only)")
        app.expect_text("Misread")
        app.expect_page("patient", "patient-referred")
        app.click_control("Worklist")
        expect(page.locator("[data-rows] li").first).to_contain_text(app.translate_message("See first"))
        app.click_control("Quennell")
        app.click_control("Add a result")
        app.submit_form(kind="treatment")
        app.expect_text("Come back for your next test")
        app.click_control("Edit her details")
        app.expect_page("details")
        app.submit_form(phone="555 0199")
        app.expect_text("555 0199")

        app.click_control("Account")
        app.expect_page("account", "account-admin")
        app.click_control("Import a spreadsheet")
        app.expect_page("import")
        page.set_input_files("[name=file]", tmp_path / "register.csv")
        app.submit_form()
        app.expect_text("This would add")
        app.expect_page("import", "import-preview")
        app.submit_form()
        app.expect_text("Imported")
        app.click_control("Worklist")
        app.expect_page("worklist")
        app.submit_form(slots=4)
        expect(page.locator("[data-rows] li")).to_have_count(4)
        app.expect_page("worklist", "worklist-slots")
        app.click_control("Show more")
        expect(page.locator("[data-rows] li")).to_have_count(8)
        app.click_control("Recall")
        app.expect_page("recalls")
        app.expect_text("Referral not completed")
        app.click_control("Patients")
        app.expect_page("patients")
        app.submit_form(text="zoe quen")
        expect(page.locator("[data-rows] li")).to_have_count(1)
        app.expect_page("patients", "search")
        app.click_control("Figures")
        app.expect_page("dashboard")
        app.expect_text("401")

        run_cli("clinic", "export", tmp_path / "cohort.csv", *build_location_options(server.location))
        run_cli("validate", tmp_path / "cohort.csv", "--recalibrate", "--out", tmp_path / "local")
        local_model = cervirisk.load_model(tmp_path / "local" / "model.onnx")
        bundled_model = cervirisk.load_model()
        app.navigate_to("models")
        page.set_input_files("[name=file]", tmp_path / "local" / "model.onnx")
        app.submit_form()
        page.click(f"[data-activate='{local_model.id}']")
        app.confirm_dialog()
        expect(page.locator(f"[data-model='{local_model.id}']")).to_contain_text(
            app.translate_message("In service")
        )
        app.expect_page("models")
        with closing(AppDriver(browser, server, language)) as anonymous_app:
            anonymous_app.audited_labels = list_step_labels(5)
            anonymous_app.click_control("Start the check")
            anonymous_app.complete_check()
            anonymous_app.expect_text("a positive screening test")
            anonymous_app.click_control("Details")
            anonymous_app.expect_text(local_model.id)
        page.click(f"[data-activate='{bundled_model.id}']")
        app.confirm_dialog()
        expect(page.locator(f"[data-model='{bundled_model.id}']")).to_contain_text(
            app.translate_message("In service")
        )

        app.navigate_to("users")
        app.expect_page("users")
        app.submit_form(username="nurse", password="temporary walnut kettle")
        app.click_control("nurse")
        app.expect_page("user")
        app.submit_form(disabled=True)
        app.expect_text("Disabled")
        app.navigate_to("audit")
        app.expect_page("audit")
        app.expect_text("Put a model in service")
        assert "model.switch" not in page.inner_text("#view")
        page.locator(".audit-row a", has_text="Quennell").first.click()
        expect(page.locator("h1")).to_have_text(PATIENT["name"])
        assert not re.search("(?i)quennell|K-77", " ".join(app.requested_urls) + app.dump_storage())


def test_offline_entries_survive_a_reload_a_sign_out_and_a_wipe_and_are_saved_once(browser, server):
    nurse = server.create_user("staff", "nurse")
    ines_id = nurse.create_assessment("Ines Known", person={"number": "7"})
    wanda_id = nurse.create_assessment("Wanda Twice")
    with closing(AppDriver(browser, server)) as app:
        page, context = app.page, app.context
        app.audited_labels = {"sign-in", "sign-in-code", "queued", "error"}
        app.sign_in("nurse", nurse.recovery_codes[0])
        app.click_control("Ines Known")
        app.expect_text("Add a result")
        page.evaluate("navigator.serviceWorker.ready")
        context.set_offline(True)
        app.click_control("Add a result")
        app.submit_form(kind="via", result="positive")
        app.expect_page("queued")
        app.expect_text("See a nurse or doctor")
        app.navigate_to("account")
        app.expect_page("account", "account-offline")
        app.navigate_to("worklist")
        app.expect_page("error")
        app.expect_text("You can still assess patients.")

        page.goto(server.url)
        app.click_control("New visit")
        app.record_visit(**PATIENT, age=34, has_symptoms="yes", symptoms="pelvic_pain")
        app.expect_page("queued")
        app.click_control("New visit")
        app.record_visit(
            name="Wanda Twice", age=34, pregnant="no", has_symptoms="yes", symptoms="weight_loss"
        )
        app.expect_text("Entries waiting on this device: {n}.", n=3)
        assert "nonce" in app.dump_storage()
        assert not re.search("Quennell|Wanda|pelvic|positive|partners", app.dump_storage())

        context.clear_cookies()
        context.set_offline(False)
        app.navigate_to("sign-in")
        for _ in range(5):
            with page.expect_response(lambda response: response.status == 401):
                app.submit_form(username="stranger", password="a wrong guess")
            expect(page.locator("form[aria-busy]")).to_have_count(0)
        app.expect_text("After five failed attempts, this device has been cleared.")
        assert "publicKey" not in app.dump_storage()
        app.expect_text("Entries waiting on this device: {n}.", n=3)

        # The server saves the first entry, but its response is lost.
        context.route("**/outbox", drop_post_response)
        with page.expect_event("requestfailed"):
            app.sign_in("nurse", nurse.recovery_codes[1])
        assert len(assert_success(nurse.get(f"/patients/{ines_id}"))["results"]) == 1
        app.click_control("Account")
        app.click_control("Sign out")
        app.expect_text("Entries not yet sent: {n}.", n=3)
        app.confirm_dialog()
        app.expect_text("You have been signed out.")
        context.unroute("**/outbox")

        app.sign_in("nurse", nurse.recovery_codes[2])
        app.expect_text("She may already be registered.")
        expect(page.locator("[data-held]")).to_contain_text("Wanda Twice")
        app.expect_text("She needs a nurse or doctor")
        expect(page.locator("#outbox")).to_be_hidden()
        assert "nonce" not in app.dump_storage()
        app.click_control("Check and save")
        app.click_control("This is her")
        expect(page.locator("[name=name]")).to_have_count(0)
        app.submit_form()
        app.expect_page("patient", "patient-symptoms")
        expect(page.locator("[data-for-staff]")).to_contain_text("Losing weight without trying")
    latest, _ = assert_success(nurse.get(f"/patients/{wanda_id}"))["assessments"]
    assert latest["pregnant"] is False
    assert nurse.fetch_all_items("/outbox") == []
    (patient,) = search_patients(nurse, "Quennell")
    (assessment,) = assert_success(nurse.get(f"/patients/{patient['id']}"))["assessments"]
    assert assessment["symptoms"] == ["pelvic_pain"]
    entries = server.create_user("admin").fetch_all_items("/audit")
    assert [entry["action"] for entry in entries].count("result.add") == 1


def test_an_entry_whose_response_was_lost_is_not_saved_twice(browser, server):
    nurse = server.create_user("staff", "nurse")
    with closing(AppDriver(browser, server)) as app:
        app.audited_labels = {"sign-in", "sign-in-code", "queued"}
        app.sign_in("nurse", nurse.recovery_codes[0])
        app.drop_responses("/visits")
        app.click_control("New visit")
        app.record_visit(name="Only Once", age=34)
        app.expect_page("queued")
        assert len(search_patients(nurse, "Only Once")) == 1
        app.page.evaluate("dispatchEvent(new Event('online'))")
        app.expect_text("The waiting entries have been saved.")
    (patient,) = search_patients(nurse, "Only Once")
    assert len(assert_success(nurse.get(f"/patients/{patient['id']}"))["assessments"]) == 1
