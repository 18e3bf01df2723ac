"""Graded results, the staff's action, the clinic's clock and its settings, in a browser."""

from contextlib import closing
from datetime import datetime, timedelta

from clinic.charts import fetch_chart
from clinic.harness import assert_success, format_days_ago
from clinic.web.browser import AppDriver
from playwright.sync_api import expect


def test_an_admin_records_graded_results_on_a_slow_clock_and_chooses_an_algorithm(browser, server):
    admin = server.create_user("admin", "matron")
    patient_id = admin.create_assessment("Ana Sol", symptoms=["bleeding_after_sex"])
    admin.record_result(admin.create_assessment("Bea Paz"), "via", grade="suspected_cancer")
    with closing(AppDriver(browser, server)) as app:
        app.audited_labels |= {"sign-in", "sign-in-code"}
        app.page.clock.set_system_time(datetime.now() - timedelta(days=2))
        app.page.reload()
        app.sign_in("matron", admin.recovery_codes[0])
        app.expect_text("Refer urgently for a biopsy. Do not ablate.")

        app.navigate_to(f"record/{patient_id}")
        expect(app.page.locator("[name=date]")).to_have_value(format_days_ago(0))
        app.submit_form(kind="examination", finding="other_condition", remark="<i>Polyp</i> removed")
        app.expect_text("<i>Polyp</i> removed")

        app.click_control("Add a result")
        app.fill_form(kind="cytology", result="positive", grade="hsil")
        app.fill_form(kind="biopsy")
        expect(app.page.locator("[name=grade]")).to_have_value("")
        app.fill_form(kind="hpv", types="16")
        app.expect_page("record")
        app.submit_form(types="other")
        app.expect_text("Do VIA.")

        app.click_control("Correct")
        app.page.locator("[name=types][value=other]").uncheck()
        app.submit_form()
        app.expect_text("Correction: HPV test")
        chart = fetch_chart(admin, patient_id)
        assert (chart["symptoms"], chart["corrections"][0]["now"]) == ([], {"types": ["16"]})

        app.navigate_to("settings")
        app.expect_page("settings")
        app.submit_form(algorithm="4", time_zone="Africa/Abidjan")
        app.confirm_dialog()
        app.expect_text("Saved.")
        settings = assert_success(admin.get("/settings"))
        assert (settings["algorithm"], settings["algorithm_with_hiv"], settings["time_zone"]) == (
            4,
            5,
            "Africa/Abidjan",
        )

        app.navigate_to(f"patient/{patient_id}")
        app.expect_text("The whole transformation zone can be seen")
        app.expect_text("US National Cancer Institute, screening table")
        app.expect_page("patient")
        app.navigate_to("worklist")
        app.expect_page("worklist")
