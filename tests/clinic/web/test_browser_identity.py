"""The duplicate warning, merging, moving, closing and erasing, in a browser."""

import shutil
from contextlib import closing

from clinic.charts import fetch_chart
from clinic.harness import ClinicServer, assert_success
from clinic.stores.samples import VERSION_1_DIRECTORY
from clinic.web.browser import AppDriver
from playwright.sync_api import expect


def test_staff_keep_one_record_for_each_woman(browser, server):
    admin = server.create_user("admin", "admin")
    person = {
        "name": "Yesenia López",
        "birth_date": "1984",
        "phone": "555 010 0001",
        "number": "A-7",
        "address": "Ahero",
    }
    first_id = assert_success(admin.post("/patients", json=person))["id"]
    admin.record_result(first_id, "via", "positive", 20)
    other_id = admin.create_assessment("Bea Soto", person={"number": "B-1"})
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.audited_labels |= {"sign-in", "sign-in-code", "worklist"}
        app.sign_in("admin", admin.recovery_codes[0])
        app.expect_page("worklist")

        app.navigate_to("visit")
        app.click_control("Phone, record number and date of birth")
        app.fill_form(name="Jesenia Lop")
        app.expect_text("She may already be registered.")
        app.fill_form(name="Jesenia Lopez", birth_date="1984-05-17", phone="555 010 0002")
        app.expect_text("555 010 0002")
        app.expect_page("visit", "identity-warning")
        app.click_control("This is her")
        app.expect_text("Which is right?")
        for field, value in (("name", "current"), ("phone", "typed")):
            page.locator(f"dialog [name={field}][value={value}]").check()
        app.audit_page("identity-differences")
        page.locator("dialog[open] form button").click()
        expect(page.locator("h1")).to_have_text("Yesenia López")
        chart = fetch_chart(admin, first_id)
        assert (chart["name"], chart["birth_date"], chart["phone"]) == (
            "Yesenia López",
            "1984-05-17",
            "555 010 0002",
        )

        twin = {"name": "Jesenia Lopez", "birth_date": "1984-05-17", "not_a_duplicate": True}
        second_id = assert_success(admin.post("/patients", json=twin))["id"]
        app.navigate_to(f"merge/{second_id}")
        app.confirm_dialog()
        app.click_control("Yesenia López")
        app.expect_page("merge")
        app.click_control("They are one woman: merge")
        app.confirm_dialog()
        app.expect_text("The records have been merged.")
        app.expect_page("patient", "merged-chart")
        app.click_control("Undo the merge")
        app.confirm_dialog()
        app.expect_text("The merge has been undone.")

        app.navigate_to("duplicates")
        app.expect_text("One woman")
        expect(page.locator(".comparison")).to_have_count(1)
        app.expect_page("duplicates")
        app.click_control("One woman")
        app.confirm_dialog()
        app.expect_text("There is nothing to check.")

        app.navigate_to(f"patient/{first_id}")
        page.get_by_role("link", name="Move", exact=True).click()
        app.expect_text("Move an entry to another woman")
        app.submit_form(text="B-1")
        app.click_control("Bea Soto")
        app.click_control("Move it to the other record")
        app.expect_text("The entry has been moved to this record.")
        assert len(fetch_chart(admin, other_id)["results"]) == 1

        app.click_control("Edit her details")
        app.expect_text("Should she be on the lists?")
        app.click_control("Whose phone it is, and other phones")
        app.submit_form(
            number="A-7", status="died", other_phone_0="555 010 0003", other_phone_note_0="sister"
        )
        app.expect_text("Open the other record")
        app.expect_page("details", "details-number-in-use")
        app.submit_form(number="B-1")
        app.expect_text("She has died.")
        app.expect_text("555 010 0003 (sister)")
        app.click_control("Edit her details")
        app.click_control("Erase her record")
        expect(page.locator("dialog[open]")).to_contain_text("Erase Bea Soto · Age 34 · B-1")
        app.confirm_dialog()
        app.expect_text("It has been erased.")


def test_an_admin_checks_the_records_that_version_1_joined(browser, location, key_directory):
    shutil.copytree(VERSION_1_DIRECTORY / "joined", location.data_dir)
    with closing(ClinicServer(location)) as server, closing(AppDriver(browser, server)) as app:
        app.audited_labels |= {"sign-in", "sign-in-code", "worklist"}
        app.sign_in("admin", server.create_user("admin", "admin").recovery_codes[0])
        app.expect_page("worklist")
        app.click_control("Account")
        app.click_control("Records that may hold two women")
        app.expect_text("Susan Kamau")
        app.expect_page("suspect-records")
        app.click_control("I have checked it")
        app.confirm_dialog()
        expect(app.page.locator(".review-list > li")).to_have_count(2)
