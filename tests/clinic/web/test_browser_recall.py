"""Recall, the laboratory batch, the timeline and the admin's screens, in a browser."""

import re
import shutil
import subprocess
from contextlib import closing
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from clinic.charts import fetch_chart, send_correction
from clinic.harness import PASSWORD, assert_success, format_days_ago
from clinic.web.browser import DESKTOP_VIEWPORT, PHONE_VIEWPORT, AppDriver
from playwright.sync_api import expect

import cervirisk

COUNT_TAPS = "window.tapCount = 0; addEventListener('click', () => tapCount++, true)"


def run_tool(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def read_printed_text(page):
    page.emulate_media(media="print")
    text = page.inner_text("#view")
    page.emulate_media(media="screen")
    return text


def create_patient(client, name, address, phone=""):
    return client.create_assessment(name, person={"phone": phone, "address": address})


def test_a_nurse_recalls_women_and_enters_a_batch_of_results(browser, server):
    nurse = server.create_user("staff", "amina")
    ana_id = create_patient(nurse, "Ana Sol", "Ahero", "555 010 1234")
    bea_id = create_patient(nurse, "Bea Paz", "Kombewa", "555 010 9876")
    cleo_id = create_patient(nurse, "Cleo Otieno", "Ahero")
    nurse.record_result(ana_id, "hpv", "positive", 45, types=["16"])
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.audited_labels |= {"sign-in", "sign-in-code"}
        app.sign_in("amina", nurse.recovery_codes[0])
        app.click_control("Recall")
        app.expect_text("No phone: visit her at home")
        ana, bea = (page.locator(".list-row", has_text=name) for name in ("Ana Sol", "Bea Paz"))

        # Each outcome takes two taps, and is undone from her line.
        page.evaluate(COUNT_TAPS)
        for outcome in ("no_answer", "call_later", "wrong_number", "moved", "died", "declined", "will_come"):
            page.evaluate("tapCount = 0")
            bea.locator("[data-toggle-call]").tap()
            bea.locator(f"[data-outcome={outcome}]").last.tap()
            expect(bea.locator(".last-call")).to_contain_text("amina")
            assert page.evaluate("tapCount") == 2
            assert fetch_chart(nurse, bea_id)["recall"]["last_call"]["outcome"] == outcome
            if outcome != "will_come":
                bea.get_by_role("button", name="Undo").tap()
                expect(bea.locator(".last-call")).to_have_text("")
        assert fetch_chart(nurse, bea_id)["recall"]["appointment"] == format_days_ago(-7)
        ana.locator("[data-toggle-call]").tap()
        app.expect_page("recalls")
        ana.locator("[data-outcome=declined]").tap()
        app.expect_text("Her referral stays open.")

        app.click_control("Home visits")
        expect(page.locator(".list-row")).to_have_count(1)
        assert "Cleo Otieno" in read_printed_text(page)
        assert "HPV" not in read_printed_text(page)
        app.click_control("Appointments")
        app.click_control("Bea Paz")
        expect(page.locator("[href^=sms]")).to_have_count(0)
        page.get_by_role("button", name="She agrees to text messages").tap()
        message = unquote(page.locator("[href^=sms]").get_attribute("href"))
        assert message.startswith("sms:5550109876?body=Hello. This is a reminder that we expect you on ")
        app.click_control("Book an appointment")
        app.expect_page("appointment")
        app.submit_form(date=format_days_ago(1))
        expect(page.locator(".field-error")).to_contain_text("Choose a day from")
        app.submit_form(date=format_days_ago(-20))
        app.expect_text("Saved.")

        # A filter, and a sheet that has every matching row and not only the first page.
        app.navigate_to("worklist")
        app.expect_page("worklist")
        app.submit_form(slots=1)
        app.expect_text("Showing {shown} of {total}", shown=1, total=3)
        app.click_control("Filter")
        app.fill_form(text="ahero")
        app.expect_text("Showing {shown} of {total}", shown=1, total=2)
        page.evaluate(
            "window.print = () => (window.printedRowCount = document.querySelectorAll('.list-row').length); 0"
        )
        app.click_control("Print")
        app.expect_text("Showing {shown} of {total}", shown=2, total=2)
        assert page.evaluate("printedRowCount") == 2
        page.set_viewport_size(DESKTOP_VIEWPORT)
        assert page.locator(".list-row").first.bounding_box()["width"] > 1100
        page.set_viewport_size(PHONE_VIEWPORT)

        for patient_id in (bea_id, cleo_id):
            nurse.record_result(patient_id, "hpv", "pending", 6)
        app.click_control("Laboratory results")
        bea.get_by_label("Negative (normal)").check()
        cleo = page.locator(".list-row", has_text="Cleo Otieno")
        cleo.get_by_label("Positive (abnormal)").check()
        cleo.locator("[value='16']").check()
        app.expect_page("samples")
        nurse.record_result(bea_id, "hpv", "positive", 6, remark="Another woman's")
        app.click_control("Save results: 2")
        app.expect_text("This test already has the opposite result on that day. Which is right?")
        app.expect_page("samples", "result-conflict")
        app.click_control("The new one: withdraw the other")
        app.expect_text("No sample is waiting for a result.")
        assert [entry["types"] for entry in fetch_chart(nurse, cleo_id)["results"]] == [["16"]]

        app.navigate_to(f"patient/{bea_id}")
        expect(page.locator(".timeline del", has_text="Another woman's")).to_be_visible()
        app.expect_text("Correction: HPV test")
        app.expect_page("patient", "patient-timeline")
        assert "Result awaited" not in page.inner_text("#view")
        printed_text = read_printed_text(page)
        assert "Negative (normal)" in printed_text
        assert not any(
            text in printed_text for text in ("Positive", "Another woman", "Correction", "Declined")
        )
        app.navigate_to(f"record/{cleo_id}")
        app.submit_form(kind="hpv", result="negative", date=format_days_ago(6))
        app.click_control("Both: they are two tests")
        app.expect_text("This test is both positive and negative on one day.")

        # Only her death can take suspected cancer off the lists from a call. A remark does not go home with her.
        nurse.record_result(ana_id, "via", grade="suspected_cancer", remark="On ART")
        app.navigate_to(f"patient/{ana_id}")
        app.expect_text("On ART")
        assert "On ART" not in read_printed_text(page)
        for outcome, label, button_count in (("declined", "Declined", 0), ("died", "Died", 1)):
            page.locator("[data-toggle-call]").tap()
            page.locator(f"[data-outcome={outcome}]").tap()
            expect(page.locator(".last-call")).to_contain_text(re.compile(f"{label}.*stays open", re.DOTALL))
            expect(page.get_by_role("button", name="Take her off the lists")).to_have_count(button_count)
        assert "ahero" not in " ".join(app.requested_urls)


@pytest.mark.skipif(
    not (shutil.which("zbarimg") and shutil.which("oathtool")), reason="needs zbarimg and oathtool"
)
def test_an_admin_enrols_with_zbar_and_oathtool_then_audits_exports_and_names_a_model(
    browser, server, tmp_path
):
    server.create_user("admin", "सुनीता", enrol_second_factor=False)
    nurse = server.create_user("staff", "amina")
    ana_id = create_patient(nurse, "Ana Sol", "Ahero", "555 010 1234")
    create_patient(nurse, "Bea Paz", "Kombewa")
    assert_success(nurse.get("/worklist"))
    assert_success(send_correction(nurse, ana_id, phone=("555 010 1234", "555 010 4321")))
    cervirisk.load_model().save(tmp_path / "model.onnx")
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.audited_labels |= {"sign-in"}
        app.sign_in("सुनीता")
        expect(page.locator("#view")).to_have_attribute("data-page", "second-factor")
        app.submit_form(password=PASSWORD)
        page.locator(".qr").screenshot(path=tmp_path / "qr.png")
        uri = urlsplit(run_tool("zbarimg", "--quiet", "--raw", "--nodbus", tmp_path / "qr.png"))
        assert (uri.scheme, uri.netloc, unquote(uri.path)) == ("otpauth", "totp", "/cervirisk:सुनीता")
        (secret,) = parse_qs(uri.query)["secret"]
        app.submit_form(code=run_tool("oathtool", "--totp", "--base32", secret))
        expect(page.locator(".codes code").first).to_be_visible()
        app.click_control("Continue")
        next_code = run_tool("oathtool", "--totp", "--base32", "--now", "30 seconds", secret)
        server.create_client().sign_in("सुनीता", code=next_code)

        app.click_control("Ana Sol")
        app.click_control("Who read or changed this record")
        app.submit_form(user=nurse.id, **{"from": format_days_ago(0)})
        rows = page.locator(".audit-row")
        expect(rows).to_contain_text(["Phone", "Opened the worklist", "Assessed a patient"])
        expect(rows).to_have_count(3)
        app.expect_page("audit", "audit-patient")
        assert ana_id[:8] not in page.inner_text("#view")
        app.submit_form(**{"from": "", "to": format_days_ago(1)})
        app.expect_text("No entry matches.")
        app.navigate_to("audit")
        page.fill("[name=text]", "bea")
        app.click_control("Search")
        expect(page.locator("a.row")).to_have_count(1)
        app.expect_page("audit")
        page.click("a.row")
        expect(page.locator(".subtitle")).to_contain_text("Bea Paz")

        app.click_control("Account")
        app.click_control("Export")
        app.expect_page("export")
        with page.expect_download() as download:
            app.click_control("Download the spreadsheet")
        assert len(download.value.path().read_text().splitlines()) == 3
        app.navigate_to("models")
        page.set_input_files("[name=file]", tmp_path / "model.onnx")
        app.submit_form(name="Kisumu <b>2026")
        expect(page.locator("[data-model]", has_text="Kisumu <b>2026")).to_contain_text("Uploaded")
        app.expect_page("models")
