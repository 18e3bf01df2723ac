"""A nurse's whole day in Chromium: online, offline, and offline in an app that was installed over TLS."""

import hashlib
import os
import re
import shutil
from base64 import b64encode
from contextlib import closing
from datetime import date

from clinic.charts import fetch_chart, search_patients
from clinic.harness import ClinicServer, format_days_ago, run_server_process, write_certificate
from clinic.web.browser import PHONE_VIEWPORT, AppDriver, list_step_labels
from playwright.sync_api import expect

ABLATION = "Treat by ablation if she is eligible, or else by excision."
SIGN_IN_LABELS = {"sign-in", "sign-in-code"}


def find_chart(client, name):
    (row,) = search_patients(client, name)["items"]
    return fetch_chart(client, row["id"])


def list_results(chart):
    return sorted((entry["kind"], entry["result"] or entry["method"]) for entry in chart["results"])


def tap_choice(app, name, value):
    app.page.locator(f"label:has([name={name}][value={value}])").tap()


def type_text(app, name, text):
    app.page.locator(f"[name={name}]").tap()
    app.page.keyboard.insert_text(text)


def pop_tap_count(app):
    """Return the touches that the page itself has seen since the last call."""
    return app.page.evaluate("touches.splice(0).length")


def test_a_day_online(browser, server):
    nurse = server.create_user("staff", "nurse")
    known_id = nurse.create_assessment("Bea Soto", answers={"hiv": True})
    nurse.record_result(known_id, "hpv", "positive", 20)
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.audited_labels |= SIGN_IN_LABELS
        app.sign_in("nurse", nurse.recovery_codes[0])
        app.click_control("Install the app before you work with no network")
        app.expect_text("Safari does so after seven days without use.")
        app.expect_page("worklist")
        page.evaluate(
            "window.touches = []; addEventListener('touchstart', (event) => touches.push(event), true)"
        )

        page.get_by_role("link", name="New visit").tap()
        app.expect_page("visit", "visit-empty")
        type_text(app, "name", "Amina Wanjiru")
        type_text(app, "age", "41")
        for name, value in (("hiv", "no"), ("has_symptoms", "no"), ("pregnant", "no"), ("via", "negative")):
            tap_choice(app, name, value)
        app.expect_page("visit", "visit-new")
        page.get_by_role("button", name="Save").tap()
        app.expect_page("patient")
        assert pop_tap_count(app) == 8
        chart = find_chart(nurse, "Amina")
        assert (list_results(chart), chart["hiv"], chart["age"]) == ([("via", "negative")], False, 41)

        app.navigate_to("worklist")
        page.get_by_role("link", name="Bea Soto").first.tap()
        page.get_by_role("link", name="Record a visit").tap()
        tap_choice(app, "via", "negative")
        app.expect_page("visit", "visit-known")
        page.get_by_role("button", name="Save").tap()
        app.expect_text("Saved.")
        assert pop_tap_count(app) == 4
        chart = fetch_chart(nurse, known_id)
        assert (chart["advice"]["next_step"]["reason"], len(chart["assessments"])) == ("after_triage", 1)

        # The warning comes from the name alone, and "This is her" keeps what is already on the form.
        app.navigate_to("visit")
        app.fill_form(has_symptoms="yes", symptoms="bleeding_after_sex", name="Amina Wanj")
        app.expect_text("She may already be registered.")
        app.fill_form(name="Amina Wanjiru")
        app.expect_page("visit", "visit-duplicate")
        app.click_control("This is her")
        expect(page.locator("h1")).to_have_text("Amina Wanjiru")
        app.expect_text("Examine her with a speculum.")
        app.submit_form(examination="suspected_cancer")
        app.expect_text("Saved.")
        assert find_chart(nurse, "Amina")["action"]["code"] == "refer_for_biopsy"

        app.navigate_to("visit")
        app.fill_form(name="Bea Soto", age=34, via="positive")
        app.expect_text(ABLATION)
        app.submit_form(treatment="thermal_ablation")
        app.expect_text("Check these patients first.")
        app.click_control("She is a new patient")
        app.expect_text("Saved.")
        assert search_patients(nurse, "Bea Soto")["total"] == 2
        app.click_control("Risk questionnaire")
        app.audited_labels |= list_step_labels(5)
        app.complete_check()
        app.expect_text("Saved.")
        chart = fetch_chart(nurse, page.url.rpartition("/")[2])
    assert list_results(chart) == [("treatment", "thermal_ablation"), ("via", "positive")]
    assert chart["answers"]["smokes_years"] == 12


def test_a_day_offline(browser, server):
    nurse = server.create_user("staff", "nurse")
    known_id = nurse.create_assessment("Ines Kamau", answers={"hiv": True})
    nurse.record_result(known_id, "hpv", "positive", 20)
    wanda_id = nurse.create_assessment("Wanda Otieno")
    with closing(AppDriver(browser, server)) as app:
        page, advice = app.page, app.page.locator("[data-advice]")
        app.audited_labels |= SIGN_IN_LABELS | list_step_labels(5)
        app.sign_in("nurse", nurse.recovery_codes[0])
        app.click_control("Ines Kamau")
        app.expect_text("Record a visit")
        page.evaluate("navigator.serviceWorker.ready")
        app.context.set_offline(True)

        app.click_control("Record a visit")
        app.submit_form(via="negative")
        app.expect_page("queued", "queued-known")
        expect(advice).not_to_contain_text("lacks")
        offline_action = page.inner_text("[data-action]")
        app.navigate_to(f"patient/{known_id}")
        expect(page.locator("[data-waiting]")).to_contain_text("Waiting to be sent")
        app.expect_page("patient", "patient-waiting")
        app.click_control("Add a result")
        app.submit_form(kind="biopsy", date=f"1925-{date.today():%m}-01", result="positive")
        app.expect_text("Biopsy · Positive")

        app.click_control("New visit")
        app.submit_form(name="Zawadi Achieng", age=38, hiv="no", pregnant="no", via="positive")
        app.expect_page("queued")
        app.expect_text("Ticket 2")
        for text in (ABLATION, "The whole lesion can be seen", "This advice lacks any stored history."):
            expect(advice).to_contain_text(text)
        app.click_control("Risk questionnaire")
        app.complete_check(age=38)
        app.expect_page("queued")
        expect(advice).to_contain_text(ABLATION)
        app.click_control("New visit")
        app.submit_form(name="Wanda Otieno", age=34, pregnant="yes", via="positive")
        app.expect_page("queued")
        expect(advice).to_contain_text("She is pregnant: do not treat now.")
        app.click_control("Add a result or treatment")
        app.click_control("Other tests")
        app.submit_form(hpv="pending")
        app.expect_text("HPV test · Result awaited")
        app.navigate_to("worklist")
        app.expect_page("error")

        # After a restart the device has no name, so the ticket number finds her.
        page.goto(server.url)
        app.expect_page("home", "home-offline")
        app.click_control("Women seen offline")
        expect(page.locator("[data-rows] .tag")).to_have_text(["Waiting to be sent"] * 3)
        app.expect_page("tickets")
        app.click_control("Ticket 2")
        app.expect_page("visit", "visit-ticket")
        app.click_control("Treatment of the cervix")
        app.submit_form(name="Zawadi Achieng", age=38, treatment="thermal_ablation")
        app.expect_page("queued")
        expect(advice).to_contain_text("This advice lacks her earlier entries on this device")
        assert not re.search("Zawadi|Wanda|Ines|positive|ablation|biopsy", app.dump_storage())

        app.context.set_offline(False)
        app.expect_text("An offline entry could not be saved. It is in the worklist")
        app.navigate_to("worklist")
        held_cards = page.locator("[data-held]")
        expect(held_cards).to_have_count(3)
        app.expect_page("worklist", "worklist-held")
        chart = find_chart(nurse, "Zawadi")
        assert list_results(chart) == [("treatment", "thermal_ablation"), ("via", "positive")]
        assert (chart["answers"]["smokes_years"], chart["advice"]["next_step"]["reason"]) == (
            12,
            "after_treatment",
        )
        app.navigate_to(f"patient/{known_id}")
        expect(page.locator("[data-for-staff]")).to_contain_text(offline_action)

        app.navigate_to("worklist")
        biopsy_card = held_cards.filter(has_text="Ines Kamau")
        expect(biopsy_card).to_contain_text("She needs a nurse or doctor")
        biopsy_card.get_by_text("Check and save").click()
        app.expect_page("held")
        app.submit_form(results_0_date=format_days_ago(0))
        app.expect_text("Saved.")
        assert ("biopsy", "positive") in list_results(fetch_chart(nurse, known_id))

        app.navigate_to("worklist")
        held_cards.filter(has_text="She may already be registered.").get_by_text("Check and save").click()
        app.expect_text("This is her")
        app.expect_page("held", "held-duplicate")
        app.click_control("This is her")
        expect(page.locator("[name=name]")).to_have_count(0)
        app.submit_form()
        app.expect_text("Saved.")
    assert list_results(fetch_chart(nurse, wanda_id)) == [("hpv", "pending"), ("via", "positive")]
    assert nurse.fetch_all_items("/outbox") == []


def test_offline_care_is_ordered_warns_about_hiv_and_is_cleared_when_idle(browser, server):
    nurse = server.create_user("staff", "nurse")
    patient_id = nurse.create_assessment("Ines Kamau", answers={"hiv": True})
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.audited_labels |= SIGN_IN_LABELS
        app.sign_in("nurse", nurse.recovery_codes[0])
        app.click_control("Ines Kamau")
        app.click_control("Record a visit")
        app.expect_text("Her record says that she is living with HIV.")
        page.evaluate("navigator.serviceWorker.ready")

        # The network returns between her test and her treatment, before the queue has been sent.
        app.context.route("**/api/v1/outbox", lambda route: route.abort())
        app.context.set_offline(True)
        app.submit_form(via="positive")
        app.click_control("Add a result or treatment")
        app.fill_form(treatment="thermal_ablation")
        app.context.set_offline(False)
        app.submit_form()
        expect(page.locator("#view .tag")).to_have_text(["Waiting to be sent"] * 2)
        assert fetch_chart(nurse, patient_id)["results"] == []
        app.context.unroute("**/api/v1/outbox")
        page.evaluate("dispatchEvent(new Event('online'))")
        app.expect_text("The waiting entries have been saved.")
        assert fetch_chart(nurse, patient_id)["advice"]["next_step"]["reason"] == "after_treatment"

        # An offline start has no session.
        app.context.set_offline(True)
        page.goto(server.url)
        app.click_control("New visit")
        app.fill_form(name="Zawadi Achieng", age=27, hiv="unknown")
        expect(page.locator("[data-advice] h2")).to_have_text("Have your first test later")
        expect(page.locator("[data-if-hiv]")).to_contain_text("HPV test")
        app.expect_page("visit", "visit-unknown-hiv")
        app.fill_form(hiv="no")
        expect(page.locator("[data-if-hiv]")).to_have_count(0)

        page.evaluate("const now = Date.now; window.shiftMs = -86400000; Date.now = () => now() + shiftMs; 0")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange')); shiftMs += 16 * 60000")
        app.expect_text("The screen was cleared for your privacy.")
        expect(page.locator("[name=name]")).to_have_count(0)


def test_the_app_installs_over_tls_and_works_while_the_server_is_down(browser, location, tmp_path):
    with closing(ClinicServer(location)) as setup_server:
        recovery_code = setup_server.create_user("staff", "nurse").recovery_codes[0]
    pem_path = tmp_path / "tls.pem"
    key_hash = b64encode(hashlib.sha256(write_certificate(pem_path, "localhost")).digest()).decode()
    tls_options = ("--tls-cert", pem_path, "--tls-key", pem_path)
    # An incognito context cannot install an app. This profile trusts the test's own certificate, and no other.
    context = browser.browser_type.launch_persistent_context(
        tmp_path / "profile",
        executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
        args=["--disable-gpu", f"--ignore-certificate-errors-spki-list={key_hash}"],
        env=os.environ | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path / "share")},
        viewport=PHONE_VIEWPORT,
    )
    with closing(context):
        with run_server_process(location, *tls_options) as server:
            server.url = f"https://localhost:{server.port}"
            app = AppDriver(browser, server, context=context)
            app.audited_labels |= SIGN_IN_LABELS
            app.sign_in("nurse", recovery_code)
            app.expect_text("Install the app before you work with no network")
            app.page.evaluate("navigator.serviceWorker.ready")
            devtools = context.new_cdp_session(app.page)
            assert devtools.send("Page.getInstallabilityErrors") == {"installabilityErrors": []}
            manifest = {"manifestId": f"{server.url}/"}
            devtools.send("PWA.install", manifest)
            devtools.send("PWA.changeAppUserSettings", manifest | {"displayMode": "standalone"})

        with context.expect_page() as launch:
            devtools.send("PWA.launch", manifest)
        app.page.close()
        app.page = launch.value
        app.click_control("New visit")
        app.submit_form(name="Zawadi Achieng", age=38, via="suspected_cancer")
        app.expect_text("Ticket 1")
        app.expect_text("Refer urgently for a biopsy. Do not ablate.")
        app.click_control("Women seen offline")
        app.expect_page("tickets", "tickets-installed")
        expect(app.page.get_by_text("Install the app before")).to_have_count(0)

        with run_server_process(location, *tls_options, port=server.port):
            app.page.reload()
            app.expect_text("The waiting entries have been saved.")
            app.navigate_to("worklist")
            expect(app.page.locator("[data-rows] li").first).to_contain_text("Zawadi Achieng")
        app.close()
