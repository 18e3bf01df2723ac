"""The check's questions, guards and result, and saving it on a shared phone, in Chromium."""

import re
from contextlib import closing

import pytest
from clinic.harness import PASSWORD, assert_success
from clinic.web.browser import AppDriver, list_step_labels
from playwright.sync_api import expect

from cervirisk.clinic.i18n.glossary import GLOSSARY

SECONDS_PER_YEAR = 366 * 86_400
FAKE_SPEECH_SCRIPT = """
    window.spoken = [];
    window.voices = [{ name: "remote", lang: "en-GB", localService: false }];
    window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
    speechSynthesis.getVoices = () => voices;
    speechSynthesis.speak = ({ text, voice }) => spoken.push([voice.name, text]);
    speechSynthesis.cancel = () => (spoken.length = 0);
"""


@pytest.fixture
def app(browser, server):
    with closing(AppDriver(browser, server)) as app:
        app.audited_labels = list_step_labels(5) | {"home", "sign-in", "sign-in-code", "sign-up", "result"}
        yield app


def finish_check(app, **fields):
    app.open_last_step(**({"age": 34} | fields))
    app.submit_form()
    app.expect_page("result")


def fetch_saved_checks(server, name):
    return server.create_client().sign_in(name).fetch_all_items("/assessments")


def assert_terms_are_explained(app):
    questions = " ".join(
        app.page.locator("#view :is(h1, h2, legend, label, .step > p, dd):visible").all_inner_texts()
    )
    page_text = app.page.inner_text("#view")
    for term in GLOSSARY.values():
        if re.search(term.pattern, questions, re.IGNORECASE):
            assert term.definition in page_text, term.name


def test_every_question_allows_i_do_not_know_and_explains_its_terms(app):
    page = app.page
    app.click_control("Start the check")
    page.check("[name=age-unsure]")
    app.submit_form()
    app.expect_text("Fill this in to continue.")
    app.fill_form(approximate_age="20")
    app.expect_page("check", "check-approximate-age")
    with page.expect_request("**/risk") as request_info:
        for step in range(1, 6):
            app.expect_text("Step {n} of {total}", n=step, total=5)
            assert_terms_are_explained(app)
            for question in page.locator(".question:not(:has([name=approximate_age]))").all():
                question.get_by_label("I do not know").check()
            app.submit_form()
    check = request_info.value.post_data_json
    assert {name: value for name, value in check["answers"].items() if value is not None} == {"age": 20}
    assert (check["symptoms"], check["history"], check["has_cervix"]) == ([], [], None)
    app.expect_text("When you turn 30")
    app.expect_page("result", "result-not-yet")
    assert_terms_are_explained(app)


def test_earlier_tests_have_one_date_field_grades_and_an_unknown_test(app):
    app.open_last_step(age=40)
    app.fill_form(ever_abnormal="yes")
    app.expect_text("A test whose name is not known · Positive (abnormal)")
    app.fill_form(ever_abnormal="no")
    expect(app.page.locator(".earlier-test")).to_have_count(0)
    app.fill_form(ever_abnormal="yes")
    app.add_earlier_test(kind="cytology", result="positive", grade="hsil")
    for text, message in [
        ("31/2/2021", "Write a year, such as 2021"),
        ("2999", "This date has not come yet."),
        ("1950", "This date is before you were born."),
    ]:
        app.submit_form(**{"date-1": text})
        app.expect_text(message)
    app.expect_page("check", "check-earlier-tests")
    app.fill_form(**{"date-1": "4.3.2021"})
    app.expect_text("4 March 2021")
    app.add_earlier_test(kind="hpv", result="positive", types="16", date="2020-11")
    app.add_earlier_test(kind="biopsy", result="positive", grade="cin3", date="2022")
    app.fill_form(**{"result-3": "unknown"})
    app.add_earlier_test(kind="treatment", method="excision", date="6/2019")
    with app.page.expect_request("**/risk") as request_info:
        app.submit_form()
    history = request_info.value.post_data_json["history"]
    assert [{name: value for name, value in entry.items() if value} for entry in history] == [
        {"kind": "unknown", "result": "positive"},
        {"kind": "cytology", "result": "positive", "grade": "hsil", "date": "2021-03-04"},
        {"kind": "hpv", "result": "positive", "types": ["16"], "date": "2020-11"},
        {"kind": "biopsy", "result": "unknown", "date": "2022"},
        {"kind": "treatment", "method": "excision", "date": "2019-06"},
    ]
    app.expect_text("See a nurse or doctor")
    app.expect_text("Go today")


def test_a_double_tap_on_next_changes_nothing_on_the_next_step(app):
    page = app.page
    page.clock.install()
    app.click_control("Start the check")
    app.submit_form(age=34)
    app.expect_text("Step 2 of 5")
    box = page.locator(".options label:visible").first.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.go_back()
    app.expect_text("Step 1 of 5")
    # Move Next to where the following step has an answer, and stop the time between the taps.
    next_button = page.get_by_role("button", name="Next")
    next_button.evaluate(
        "(button, style) => Object.assign(button.style, style)",
        {"position": "fixed", "left": f"{x}px", "top": f"{y}px", "translate": "-50% -50%", "margin": "0"},
    )
    next_button.hover()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.touchscreen.tap(x, y)
    app.expect_text("Step 2 of 5")
    assert page.evaluate(
        "([x, y]) => document.elementsFromPoint(x, y).some(element => element.matches('.options label'))",
        [x, y],
    )
    page.touchscreen.tap(x, y)
    expect(page.locator("#view :checked")).to_have_count(0)
    page.clock.run_for(600)
    page.touchscreen.tap(x, y)
    expect(page.locator("#view :checked")).to_have_count(1)


def test_leaving_a_form_with_input_needs_confirmation(app, server):
    page = app.page

    def assert_input_is_guarded(field_name, value):
        page.click(".brand")
        app.click_control("Stay")
        with page.expect_event("dialog") as dialog_info:
            page.evaluate("setTimeout(() => location.reload())")
        assert dialog_info.value.type == "beforeunload"
        dialog_info.value.dismiss()
        expect(page.locator(f"[name={field_name}]")).to_have_value(value)
        page.click(".brand")
        app.confirm_dialog()

    app.click_control("Start the check")
    app.expect_text("Step 1 of 5")
    page.click(".brand")
    app.expect_page("home")
    app.click_control("Start the check")
    app.fill_form(age=41)
    assert_input_is_guarded("age", "41")
    app.expect_page("home")

    nurse = server.create_user("staff", "nurse")
    patient_id = nurse.create_assessment()
    app.sign_in("nurse", nurse.recovery_codes[0])
    app.expect_text("Slots today")
    app.navigate_to(f"details/{patient_id}")
    app.fill_form(phone="555 0123")
    assert_input_is_guarded("phone", "555 0123")
    app.expect_text("Slots today")


@pytest.mark.parametrize("exit_path", ["header", "header_after_keep_it", "not_my_check"])
def test_a_check_is_never_saved_to_the_next_womans_account(app, server, exit_path):
    finish_check(app)
    if exit_path != "header":
        app.click_control("Keep it")
        app.expect_text("for a woman aged 34")
    if exit_path == "not_my_check":
        app.click_control("That is not my check")
        expect(app.page.locator(".note")).to_have_count(0)
    else:
        app.page.click(".brand")
        app.confirm_dialog()
        app.expect_page("home")
        app.click_control("Create an account")
    app.submit_form(username="second", password=PASSWORD)
    app.expect_text("Saved to your account, where staff cannot see it.")
    assert fetch_saved_checks(server, "second") == []


def test_keep_it_then_sign_in_saves_the_result_and_lasting_answers_carry_over(app, server):
    woman = server.create_user("woman", "daisy")
    assert_success(woman.post("/assessments", json={"answers": {"age": 26, "hiv": True}}))
    finish_check(app, age=27)
    app.expect_text("When you turn 30")
    app.click_control("Keep it")
    app.page.get_by_role("link", name="Sign in").click()
    app.expect_page("sign-in", "sign-in-keep")
    app.submit_form(username="daisy", password=PASSWORD)
    app.expect_text("Saved.")
    app.expect_text("Have a screening test now")
    finish_check(app, age=28)
    saved_answers = [check["answers"] for check in fetch_saved_checks(server, "daisy")]
    assert saved_answers == [{"age": age, "hiv": 1} for age in (28, 27, 26)]


def test_a_result_is_saved_once_after_lost_responses(app, server):
    finish_check(app)
    app.click_control("Keep it")
    app.page.evaluate("() => { window.onlineFetch = fetch }")
    app.drop_responses("/account")
    app.submit_form(username="daisy", password=PASSWORD)
    app.expect_text("There is no connection.")
    app.page.evaluate("() => { window.fetch = onlineFetch }")
    app.drop_responses("/assessments")
    app.submit_form()
    app.expect_text("This result is not saved yet.")
    app.page.evaluate("() => { window.fetch = onlineFetch }")
    app.click_control("Keep it")
    app.expect_text("Saved.")
    assert len(fetch_saved_checks(server, "daisy")) == 1


def test_a_saved_result_says_that_she_is_due_once_its_date_has_passed(app, server):
    server.clock_offset = -3 * SECONDS_PER_YEAR
    assert_success(server.create_user("woman", "daisy").post("/assessments", json={"answers": {"age": 28}}))
    server.clock_offset = 0
    app.sign_in("daisy")
    app.click_control("My history")
    app.click_control("Have a screening test now")
    expect(app.page.locator(".step h2")).to_have_text("Have a screening test now")
    expect(app.page.get_by_text("Remind me")).to_have_count(0)


def test_the_result_names_the_clinic_is_read_aloud_and_prints_without_answers(app, server):
    page = app.page
    admin = server.create_user("admin", "matron")
    app.sign_in("matron", admin.recovery_codes[0])
    app.expect_text("Nobody is waiting.")
    app.click_control("Account")
    app.click_control("Clinic address and phone")
    app.expect_page("contact")
    app.submit_form(name="Hill <b>Clinic", address="4 Market Road", phone="+254 700 123 456")
    app.expect_text("Saved.")
    app.click_control("Account")
    app.click_control("Sign out")
    app.click_control("Start the check")
    app.complete_check(hiv="yes")
    app.expect_page("result", "result-contact")
    step_card = page.locator(".step")
    expect(step_card.locator("dt")).to_have_text(["When", "Where", "What to say"])
    expect(step_card).to_contain_text("Hill <b>Clinic")
    expect(step_card.get_by_role("link")).to_have_attribute("href", "tel:+254700123456")
    assert_terms_are_explained(app)
    assert not re.search("Model|likely to be between", page.inner_text("#view"))
    app.click_control("Details")
    app.expect_text("likely to be between")

    page.evaluate(f"() => {{ {FAKE_SPEECH_SCRIPT} }}")
    app.click_control("Read aloud")
    app.expect_text("This phone has no voice for this language.")
    page.evaluate("voices.push({ name: 'local', lang: 'en_US', localService: true })")
    app.click_control("Read aloud")
    spoken = page.evaluate("spoken")
    assert {voice_name for voice_name, _text in spoken} == {"local"}
    assert ["local", "Have a screening test now"] in spoken
    app.click_control("Read aloud")
    assert page.evaluate("spoken") == []

    page.locator("summary", has_text="Answers").click()
    app.expect_text("Sexual partners")
    page.emulate_media(media="print")
    app.expect_text("4 Market Road")
    assert not re.search("HIV|partners|smok", page.inner_text("body"), re.IGNORECASE)


@pytest.mark.parametrize(("language", "label"), [("fr", "modèle de langage"), ("pt", "modelo de linguagem")])
def test_a_model_translated_language_is_labelled_and_fits_the_size_limit(browser, server, language, label):
    with closing(AppDriver(browser, server, language)) as app:
        expect(app.page.locator("footer")).to_contain_text(label)
        app.expect_text("Start the check")
        total_bytes = app.page.evaluate(
            "performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"
        )
        assert 50_000 < total_bytes < 150_000
        app.audited_labels = list_step_labels(5) - {"check-2-of-5"}
        app.click_control("Start the check")
        app.complete_check()
        app.expect_text("I have come for a test of my cervix.")
        app.expect_page("result")
