"""The admin's import screen."""

from contextlib import closing

from clinic.web.browser import AppDriver

REGISTER = b"""Name,DOB,Phone,Date,Q7,Pap smear
Mariam Okoro,1984-05-17,555 010 1234,2025-03-14,positive,no
Maryam Okoro,1984-05-17,555 010 1234,2025-04-20,,yes
Irene Banda,1990-02-20,,2025-04-21,perhaps,no
"""


def test_an_admin_maps_decides_imports_the_sound_rows_and_undoes(browser, server):
    admin = server.create_user("admin", "boss")
    with closing(AppDriver(browser, server)) as app:
        page = app.page
        app.sign_in("boss", admin.recovery_codes[0])
        app.audited_labels |= {"worklist", "import"}
        app.expect_page("worklist")
        app.navigate_to("import")
        app.expect_page("import")
        page.set_input_files("[name=file]", {"name": "may.csv", "mimeType": "text/csv", "buffer": REGISTER})
        app.submit_form()
        page.get_by_text("How each column is read").click()
        page.select_option('[data-column="Q7"] select', "via")
        app.expect_text('may.csv, row 4, "Q7"')
        app.expect_page("import", "import-questions")
        page.get_by_label("Yes means that the test was done").check()
        page.get_by_label("She is Mariam Okoro").check()
        app.click_control("Apply my answers")
        app.click_control("Import only the sound rows")
        app.expect_text("Earlier imports")
        with page.expect_download() as download:
            app.click_control("Download the rows left out")
        assert "Irene Banda" in download.value.path().read_text()
        assert admin.get("/dashboard").json()["patients"] == 1
        app.click_control("Undo")
        app.confirm_dialog()
        app.expect_text("Patients removed: 1")
