"""The reminder to copy the encryption key."""

from contextlib import closing

from clinic.harness import assert_error, assert_success
from clinic.web.browser import AppDriver
from playwright.sync_api import expect

from cervirisk.clinic.services.rotation import rotate_key


def test_an_admin_is_reminded_until_she_confirms_a_copy_of_the_current_key(browser, server):
    admin = server.create_user("admin", "matron")
    assert not assert_success(server.create_user("staff").get("/session"))["needs_key_copy"]
    old_key_id = assert_success(admin.get("/key"))["id"]
    with closing(AppDriver(browser, server)) as app:
        app.sign_in("matron", admin.recovery_codes[0])
        app.expect_page("worklist")
        app.page.get_by_role("link", name="Copy the key").click()
        app.expect_page("key")
        app.expect_text(str(server.clinic.vault.keyring.path))
        app.page.get_by_role("button", name="I have a copy of this key").click()
        app.expect_text("Saved.")
        expect(app.page.locator("#key-copy")).to_be_hidden()
    assert not assert_success(admin.get("/session"))["needs_key_copy"]
    rotate_key(server.clinic.vault)
    assert (
        assert_error(admin.post("/key/confirm-copy", json={"id": old_key_id}), 409)["code"] == "key_changed"
    )
    assert assert_success(admin.get("/session"))["needs_key_copy"]
