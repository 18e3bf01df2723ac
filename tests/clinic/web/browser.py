"""Drives the app in Chromium at a 360 px viewport, and audits each page on its first visit."""

import os
from pathlib import Path

import pyotp
from axe_playwright_python.sync_playwright import Axe
from clinic.harness import PASSWORD
from playwright.sync_api import expect

from cervirisk.clinic.i18n.language import _, use_language

VIEWPORT_WIDTH = 360
PHONE_VIEWPORT = {"width": VIEWPORT_WIDTH, "height": 740}
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}
AXE_OPTIONS = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"],
    "resultTypes": ["violations"],
}
RENDERING_ERRORS = ("undefined", "NaN", "[object", "Invalid Date", "false", "null")
expect.set_options(timeout=30_000)


def list_step_labels(step_count):
    """Return the audit label of every step of a check."""
    return {f"check-{step}-of-{step_count}" for step in range(1, step_count + 1)}


class AppDriver:
    def __init__(self, browser, server, language="en", *, context=None):
        self.server = server
        self.language = language
        self.context = context or browser.new_context(
            viewport=PHONE_VIEWPORT,
            device_scale_factor=2 if "CERVIRISK_SCREENSHOTS" in os.environ else 1,
            is_mobile=True,
            has_touch=True,
            locale=language,
        )
        self.page = self.context.new_page()
        self.requested_urls = []
        self.errors = []
        self.audited_labels = set()
        self.context.on("request", lambda request: self.requested_urls.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._record_console_error)
        self.page.goto(server.url)

    def _record_console_error(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.errors.append(message.text)

    def close(self):
        self.context.close()
        assert not self.errors
        assert all(url.startswith((self.server.url, "data:", "blob:")) for url in self.requested_urls)

    def translate_message(self, message, **values):
        with use_language(self.language):
            return _(message, **values)

    def click_control(self, label):
        controls = self.page.locator("a:visible, button:visible, summary:visible")
        controls.filter(has_text=self.translate_message(label)).first.click()

    def confirm_dialog(self):
        self.page.locator("dialog [value=yes]").click()

    def navigate_to(self, path):
        self.page.evaluate("path => { location.hash = '#/' + path }", path)

    def fill_form(self, **fields):
        for name, value in fields.items():
            controls = self.page.locator(f"#view [name={name}]:visible")
            if controls.last.evaluate("element => element.tagName") == "SELECT":
                controls.last.select_option(value)
            elif controls.last.get_attribute("type") not in ("radio", "checkbox"):
                controls.last.fill(str(value))
            elif value is True:
                controls.check()
            else:
                controls.and_(self.page.locator(f"[value='{value}']")).check()

    def submit_form(self, **fields):
        self.fill_form(**fields)
        self.page.locator("#view form button:not([type]):visible").last.click()

    def expect_text(self, message, **values):
        matches = self.page.get_by_text(self.translate_message(message, **values))
        expect(matches.locator("visible=true").first).to_be_visible()

    def expect_page(self, template_id, label=None):
        """Wait for the page `template_id`, and audit it unless `label` has been audited already."""
        expect(self.page.locator("#view")).to_have_attribute("data-page", template_id)
        label = label or template_id
        if label not in self.audited_labels:
            self.audited_labels.add(label)
            self.audit_page(label)

    def audit_page(self, label):
        """Assert that the page is accessible, fits the viewport and has no rendering error."""
        if screenshot_directory := os.environ.get("CERVIRISK_SCREENSHOTS"):
            for suffix, viewport in (("-desktop", DESKTOP_VIEWPORT), ("", PHONE_VIEWPORT)):
                self.page.set_viewport_size(viewport)
                path = Path(screenshot_directory, f"{self.language}-{label}{suffix}.png")
                self.page.screenshot(path=path, full_page=True)
        results = Axe().run(self.page, options=AXE_OPTIONS)
        assert results.violations_count == 0, f"{label}: {results.generate_report()}"
        assert self.page.evaluate("document.documentElement.scrollWidth") <= VIEWPORT_WIDTH, label
        # The API reference has no #view, and its text includes JSON literals.
        text = " ".join(self.page.locator("body:has(#view)").all_inner_texts())
        assert not any(error in text for error in RENDERING_ERRORS), text

    def expect_step(self, step, step_count):
        self.expect_text("Step {n} of {total}", n=step, total=step_count)
        self.expect_page("check", f"check-{step}-of-{step_count}")

    def complete_check(self, *, age=34, symptom=None, hiv="no", reported_result=None):
        """Fill in and submit every step of the check."""
        self.expect_step(1, 5)
        self.submit_form(age=age, partners=4, first_intercourse=16, pregnancies=2)
        self.expect_text("Smoking and family planning")
        self.fill_form(smokes="yes", smokes_years=12, hormonal_contraceptives="no", iud="skipped")
        self.expect_step(2, 5)
        self.submit_form()
        self.expect_step(3, 5)
        self.submit_form(hiv=hiv, stds="no", dx_hpv="no", dx_cin="no", dx_cancer="no")
        self.expect_step(4, 5)
        if symptom:
            self.fill_form(symptoms=symptom)
        self.submit_form(pregnant="no", hysterectomy="no")
        self.expect_text("Earlier tests")
        if reported_result:
            self.add_earlier_test(**reported_result)
        self.expect_step(5, 5)
        self.submit_form()

    def record_visit(self, **fields):
        """Fill in and save the visit form, with its section of further details expanded."""
        expect(self.page.locator("#view")).to_have_attribute("data-page", "visit")
        self.click_control("Phone, record number and date of birth")
        self.submit_form(**fields)

    def add_earlier_test(self, **fields):
        index = self.page.locator(".earlier-test").count()
        self.click_control("Add a test or treatment")
        self.fill_form(**{f"{name}-{index}": value for name, value in fields.items()})

    def open_last_step(self, **fields):
        """Start a check, fill in `fields` on its first step, and skip the rest."""
        self.navigate_to("start")
        for step in range(1, 5):
            self.expect_text("Step {n} of {total}", n=step, total=5)
            self.submit_form(**(fields if step == 1 else {}))
        self.expect_text("Earlier tests")

    def submit_steps_unchanged(self, step_count):
        for step in range(1, step_count + 1):
            self.expect_text("Step {n} of {total}", n=step, total=step_count)
            self.submit_form()

    def sign_in(self, name, code=None):
        self.navigate_to("sign-in")
        self.expect_page("sign-in")
        self.submit_form(username=name, password=PASSWORD)
        if code:
            self.expect_text("From your authenticator app, or one of your recovery codes.")
            self.expect_page("sign-in", "sign-in-code")
            self.submit_form(code=code)

    def enrol_second_factor(self):
        """Set up the second factor, and return the TOTP generator."""
        self.expect_page("second-factor")
        self.submit_form(password=PASSWORD)
        self.expect_page("authenticator")
        totp = pyotp.TOTP(self.page.inner_text("[data-secret]").replace(" ", ""))
        self.submit_form(code=totp.now())
        self.expect_page("recovery")
        expect(self.page.locator(".codes code").first).to_be_visible()
        self.click_control("Continue")
        return totp

    def drop_responses(self, url_suffix):
        """Make requests to `url_suffix` fail with a network error after the server has handled them."""
        self.page.evaluate(
            """urlSuffix => {
                const originalFetch = fetch;
                window.fetch = async (url, options) => {
                    const response = await originalFetch(url, options);
                    if (url.endsWith(urlSuffix)) throw new TypeError("Failed to fetch");
                    return response;
                };
            }""",
            url_suffix,
        )

    def dump_storage(self):
        """Return the cookies, web storage, IndexedDB and cached URLs of the origin, as text."""
        cached_urls = self.page.evaluate(
            """async () => (await Promise.all((await caches.keys()).map(
                async name => (await (await caches.open(name)).keys()).map(request => request.url)))).flat()"""
        )
        storage_state = self.context.storage_state(indexed_db=True)
        return f"{storage_state} {cached_urls} {self.page.evaluate('JSON.stringify(sessionStorage)')}"
