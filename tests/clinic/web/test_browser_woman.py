"""The anonymous check and a woman's own account, in Chromium at a phone viewport."""

import json
import re
import time
from contextlib import closing
from datetime import date

import pytest
from clinic.harness import ANSWERS, PASSWORD, ClinicServer, assert_success
from clinic.web.browser import AppDriver
from playwright.sync_api import expect

from cervirisk.clinic.stores.contract import ChangeCursor


@pytest.mark.parametrize("language", ["en", "es"])
def test_check_sign_up_second_factor_history_and_erasure(browser, server, language):
    store = server.clinic.vault.store
    with closing(AppDriver(browser, server, language)) as app:
        page = app.page
        initial_cursor = store.read_changes(ChangeCursor())[1]
        app.expect_page("home")
        assert page.get_attribute("html", "lang") == language
        assert ("modelo de lenguaje" in page.inner_text("footer")) == (language == "es")
        app.click_control("Start the check")
        year = date.today().year - 4
        app.complete_check(hiv="unsure", reported_result={"kind": "hpv", "result": "negative", "date": year})
        app.expect_page("result")
        cards = page.locator("#view section")
        expect(cards.first).to_contain_text(app.translate_message("Come back for your next test"))
        expect(cards.first.locator(".due-date")).to_contain_text(str(year + 5))
        hiv_card = cards.filter(has_text=app.translate_message("If you have HIV:"))
        expect(hiv_card).to_contain_text(app.translate_message("Have a screening test now"))
        in_100 = int(re.search(r"\d+", page.locator("[data-estimate] .lead").inner_text())[0])
        assert page.locator(".pictogram use").count() == 100
        assert page.locator(".pictogram .highlighted").count() == in_100
        app.expect_text("This is not your chance of having cancer, and it does not change your next step.")
        with page.expect_download() as reminder:
            app.click_control("Remind me")
        assert f"DTSTART;VALUE=DATE:{year + 5}0101" in reminder.value.path().read_text()
        page.emulate_media(media="print")
        expect(page.locator("#view .button:visible")).to_have_count(0)
        app.expect_page("result", "result-printed")
        page.emulate_media(media="screen")
        assert store.read_changes(ChangeCursor())[1] == initial_cursor, "an anonymous check wrote something"
        assert app.context.storage_state()["cookies"] == []

        app.click_control("Keep it")
        app.expect_page("sign-up")
        app.submit_form(username="daisy", password="password12345")
        app.expect_text("That password is too easy to guess. Try three or four unrelated words.")
        app.submit_form(password=PASSWORD)
        app.expect_text("Saved.")
        app.navigate_to("account")
        app.expect_page("account")
        app.click_control("Two-step sign-in")
        totp = app.enrol_second_factor()
        app.navigate_to("password")
        app.expect_page("password")
        app.navigate_to("account")
        app.click_control("Sign out")
        app.expect_text("You have been signed out.")
        app.sign_in("daisy", totp.at(int(time.time()) + 30))
        app.expect_page("home")

        app.click_control("Start the check")
        app.complete_check(symptom="bleeding_after_sex")
        app.expect_page("result", "result-symptoms")
        app.expect_text("See a nurse or doctor")
        expect(page.locator(".pictogram")).to_have_count(0)
        app.click_control("My history")
        app.expect_page("history")
        expect(page.locator("[data-rows] li")).to_have_count(2)
        assert not re.search("bleeding|partners|api/v1", app.dump_storage())
        app.click_control("Account")
        app.click_control("Download my data")
        app.expect_page("my-data")
        app.expect_text("Bleeding after sex")
        with page.expect_download() as download:
            app.click_control("Download this page")
        downloaded_page = download.value.path().read_text("utf-8")
        assert app.translate_message("Years of smoking") in downloaded_page
        assert downloaded_page.index('charset="utf-8"') < downloaded_page.index("<title>")
        with page.expect_download() as download:
            app.click_control("Download for another app (JSON)")
        first, second = json.loads(download.value.path().read_text())["assessments"]
        assert first["answers"]["smokes_years"] == 12 and not {"iud", "hiv"} & set(first["answers"])
        assert second["symptoms"] == ["bleeding_after_sex"]
        assert second["history"] == first["history"] != [], "reported results must be carried forward"

        app.navigate_to("account")
        app.click_control("Erase my account")
        app.expect_page("erase")
        app.submit_form(password=PASSWORD)
        app.expect_text("It has been erased.")
        assert not any(store.list_records(kind, limit=1) for kind in ("user", "login", "diary", "token"))


def test_the_app_is_small_installable_and_opens_offline(browser, server):
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.expect_page("home")
        total_bytes_script = (
            "performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"
        )
        assert 50_000 < page.evaluate(total_bytes_script) < 150_000
        resource_urls = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
        assert not [url for url in resource_urls if "/staff/" in url or "/staff.json" in url]
        page.evaluate("navigator.serviceWorker.ready")
        installability = app.context.new_cdp_session(page).send("Page.getInstallabilityErrors")
        assert {error["errorId"] for error in installability["installabilityErrors"]} <= {"in-incognito"}
        page.goto(f"{server.url}/docs")
        expect(page.locator("summary", has_text="/api/v1/worklist")).to_be_visible()
        app.audit_page("docs")
        server.close()
        page.goto(f"{server.url}/?lang=es")
        expect(page.locator("h1")).to_have_text("¿Le toca su tamizaje de cuello uterino?")
        expect(page.locator("#offline")).to_be_visible()


def test_the_form_reports_invalid_fields_and_applies_skip_logic(browser, server):
    with closing(AppDriver(browser, server)) as app:
        app.click_control("Start the check")
        app.submit_form()
        app.expect_text("Fill this in to continue.")
        app.submit_form(age=20, partners="1.5", first_intercourse=25)
        app.expect_text("Enter a whole number from 0 to 1000.")
        app.expect_text("This cannot be more than your age.")
        app.expect_page("check", "check-mistakes")
        for name in ("partners", "first_intercourse"):
            app.page.check(f"[name={name}-unsure]")
        app.submit_form()
        app.expect_text("Smoking and family planning")
        app.fill_form(smokes="yes", smokes_years=3)
        app.fill_form(smokes="no")
        expect(app.page.locator("[name=smokes_years]")).to_be_hidden()
        app.page.go_back()
        expect(app.page.locator("[name=age]")).to_have_value("20")
        with app.page.expect_request("**/risk") as request_info:
            app.submit_steps_unchanged(5)
        submitted_answers = {
            name: value
            for name, value in request_info.value.post_data_json["answers"].items()
            if value is not None
        }
        assert submitted_answers == {"age": 20, "smokes": False}
        app.expect_text("There is no estimate, because most of the questions were skipped.")


def test_the_idle_timeout_warns_then_signs_out_and_clears_the_screen(browser, location):
    with closing(ClinicServer(location)) as server, closing(AppDriver(browser, server)) as app:
        assert_success(server.create_user("woman", "daisy").post("/assessments", json={"answers": ANSWERS}))
        app.page.clock.install()
        app.page.reload()
        app.sign_in("daisy")
        app.click_control("My history")
        app.expect_text("Have a screening test now")
        app.page.clock.fast_forward("14:10")
        app.expect_text("For your privacy, this screen will be cleared in a minute.")
        app.audit_page("idle-warning")
        with app.page.expect_response(lambda response: response.request.method == "DELETE"):
            app.page.clock.fast_forward("01:00")
        app.expect_text("You have been signed out.")
        assert "Have a screening test now" not in app.page.inner_text("body")
        assert app.page.request.get(f"{server.url}/api/v1/assessments").status == 401
