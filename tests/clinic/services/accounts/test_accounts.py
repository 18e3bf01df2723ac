from concurrent.futures import ThreadPoolExecutor

import pytest
from clinic.harness import ANSWERS, PASSWORD, assert_error, assert_success, build_location_options

from cervirisk.clinic.domain.errors import ApiError
from cervirisk.clinic.services.accounts.sessions import sign_in
from cervirisk.clinic.services.accounts.throttle import (
    ACCOUNT_ATTEMPT_LIMIT,
    SOURCE_ATTEMPT_LIMIT,
    CredentialAttempt,
)
from cervirisk.clinic.services.accounts.users import compute_login_id, find_user

OTHER_PASSWORD = "violet harbour pencil nine"


def post_sign_in(client, name, password=PASSWORD, **fields):
    return client.post("/session", json={"username": name, "password": password, **fields})


def test_there_is_no_default_account_and_passwords_are_argon2id(server):
    assert not server.clinic.vault.store.list_records("user", limit=1)
    server.create_user("woman", "Daisy")
    assert find_user(server.clinic.vault, " dAISY").password.startswith("$argon2id$v=19$m=19456,t=2,p=1$")
    client = server.create_client()
    assert assert_error(post_sign_in(client, "daisy", OTHER_PASSWORD), 401) == assert_error(
        post_sign_in(client, "admin", "admin"), 401
    )
    assert assert_error(client.post("/account", json={"username": "DAISY", "password": OTHER_PASSWORD}), 409)


@pytest.mark.parametrize("password", ["short one", "qwertyuiop123", "marigold2024marigold2024"])
def test_weak_passwords_are_rejected(shared_server, password):
    response = shared_server.create_client().post(
        "/account", json={"username": "marigold2024", "password": password}
    )
    assert assert_error(response, 422)["details"][0]["field"] == "password"


def test_a_code_works_once_even_if_sent_twice_concurrently(any_server):
    nurse, clock = any_server.create_user("staff"), any_server.clinic.vault.clock
    client = any_server.create_client()
    assert assert_error(post_sign_in(client, nurse.name), 401)["code"] == "code_required"
    any_server.clock_offset = 300
    for code in (nurse.totp.at(int(clock())), nurse.recovery_codes[0].upper()):
        with ThreadPoolExecutor(2) as pool:
            futures = [
                pool.submit(post_sign_in, any_server.create_client(), nurse.name, code=code) for _ in range(2)
            ]
        assert sorted(future.result().status_code for future in futures) == [200, 401]
    for offset_seconds in (-90, -30, 90):
        assert_error(post_sign_in(client, nurse.name, code=nurse.totp.at(int(clock()) + offset_seconds)), 401)
    assert_error(post_sign_in(client, nurse.name, OTHER_PASSWORD, code=nurse.recovery_codes[1]), 401)
    assert (
        assert_success(post_sign_in(client, nurse.name, code=nurse.recovery_codes[1]))["user"][
            "recovery_codes"
        ]
        == 6
    )


def test_the_right_password_does_not_reset_the_count_of_wrong_codes(server):
    nurse, attacker = server.create_user("staff"), server.create_client()
    for _ in range(6):
        assert assert_error(post_sign_in(attacker, nurse.name), 401)["code"] == "code_required"
        assert_error(post_sign_in(attacker, nurse.name, code="12345"), 401)
    assert_error(post_sign_in(attacker, nurse.name, code="12345"), 429)


def test_an_attackers_failures_delete_nothing_and_do_not_lock_the_owner_out(server):
    owner, attacker = server.create_user("woman"), server.create_client()
    assert_success(owner.post("/assessments", json={"answers": ANSWERS}))
    assert [post_sign_in(attacker, owner.name, OTHER_PASSWORD).status_code for _ in range(7)] == [401] * 6 + [
        429
    ]
    for _ in range(8):
        server.clock_offset += int(post_sign_in(attacker, owner.name, OTHER_PASSWORD).headers["retry-after"])
        assert_error(post_sign_in(attacker, owner.name, OTHER_PASSWORD), 401)
    assert 800 < int(post_sign_in(attacker, owner.name).headers["retry-after"]) <= 900
    assert len(owner.sign_in(owner.name).fetch_all_items("/assessments")) == 1, (
        "a known device is not throttled"
    )
    server.clock_offset += 900
    assert_success(post_sign_in(server.create_client(), owner.name))


def test_a_session_expires_when_idle_and_after_twelve_hours(server):
    idle_user, active_user = server.create_user("woman"), server.create_user("woman")
    for server.clock_offset in range(840, 12 * 3600, 840):
        assert_success(active_user.get("/tokens"))
        if server.clock_offset == 1680:
            assert_error(idle_user.get("/tokens"), 401)
    server.clock_offset = 12 * 3600 + 1
    assert_error(active_user.get("/tokens"), 401)


def test_tokens_can_be_revoked(server):
    owner, api_client = server.create_user("woman"), server.create_client()
    assert_error(owner.post("/tokens", json={"label": "records", "password": OTHER_PASSWORD}), 403)
    api_token = assert_success(owner.post("/tokens", json={"label": "records", "password": PASSWORD}), 201)
    api_client.headers["Authorization"] = f"Bearer {api_token['token']}"
    server.clock_offset = 86_400
    assert_success(api_client.get("/assessments"))
    assert_success(owner.sign_in(owner.name).delete(f"/tokens/{api_token['id']}"))
    assert_error(api_client.get("/assessments"), 401)
    other_session = server.create_client().sign_in(owner.name)
    assert_success(
        owner.post("/account/password", json={"password": PASSWORD, "new_password": OTHER_PASSWORD})
    )
    assert_error(other_session.get("/assessments"), 401)
    assert_success(owner.get("/assessments"))
    assert_success(owner.delete("/session"))
    assert_error(owner.get("/assessments"), 401)


def test_an_admin_manages_staff(server):
    admin = server.create_user("admin")
    user_id = assert_success(
        admin.post("/users", json={"username": "nurse", "password": OTHER_PASSWORD}), 201
    )["id"]
    nurse = server.create_client().sign_in("nurse", OTHER_PASSWORD)
    assert assert_error(nurse.get("/worklist"), 403)["code"] == "needs_password"
    assert_success(
        nurse.post("/account/password", json={"password": OTHER_PASSWORD, "new_password": PASSWORD})
    )
    assert assert_error(nurse.get("/worklist"), 403)["code"] == "needs_second_factor"
    assert_success(nurse.enrol_second_factor().get("/worklist"))
    assert_success(admin.patch(f"/users/{user_id}", json={"disabled": True}))
    assert_error(nurse.get("/worklist"), 401)
    assert_error(post_sign_in(nurse, "nurse", code=nurse.recovery_codes[0]), 401)
    assert_success(admin.patch(f"/users/{user_id}", json={"disabled": False, "reset_second_factor": True}))
    assert assert_success(post_sign_in(nurse, "nurse"))["user"]["needs"] == "second_factor"
    assert_error(admin.patch(f"/users/{admin.id}", json={"disabled": True}), 409)
    assert len(admin.fetch_all_items("/users", limit=1)) == 2


def test_the_operator_resets_a_locked_out_admin(server, run_cli):
    admin = server.create_user("admin")
    run_cli(
        "clinic",
        "reset-user",
        admin.name,
        *build_location_options(server.location),
        input=OTHER_PASSWORD + "\n",
    )
    assert_error(admin.get("/users"), 401)
    assert assert_success(post_sign_in(admin, admin.name, OTHER_PASSWORD))["user"]["needs"] == "second_factor"


def exhaust_account_attempts(server, name):
    vault = server.clinic.vault
    for index in range(ACCOUNT_ATTEMPT_LIMIT):
        CredentialAttempt(vault, compute_login_id(vault, name), f"address {index}").charge_counters()


def test_only_a_correct_password_with_a_correct_code_bypasses_the_account_delay(server):
    nurse, woman, client = server.create_user("staff"), server.create_user("woman"), server.create_client()
    for user in (nurse, woman):
        exhaust_account_attempts(server, user.name)
    assert_error(post_sign_in(client, woman.name, code="123456"), 429)
    assert_error(post_sign_in(client, nurse.name), 429)
    assert_error(post_sign_in(client, nurse.name, code="12345"), 429)
    assert_error(post_sign_in(client, nurse.name, OTHER_PASSWORD, code=nurse.recovery_codes[0]), 429)
    assert_success(post_sign_in(client, nurse.name, code=nurse.recovery_codes[0]))


def test_codes_that_bypass_the_account_delay_are_throttled_too(server):
    nurse = server.create_user("staff")
    exhaust_account_attempts(server, nurse.name)
    for index, code in enumerate([*["12345"] * SOURCE_ATTEMPT_LIMIT, nurse.recovery_codes[0]]):
        with pytest.raises(ApiError, match="Too many"):
            sign_in(server.clinic.vault, nurse.name, PASSWORD, code, address=f"new {index}", device_cookie="")


def test_one_address_cannot_sustain_the_account_delay(server):
    owner, vault = server.create_user("woman"), server.clinic.vault
    exhaust_account_attempts(server, owner.name)
    for _ in range(12):
        server.clock_offset += 901
        CredentialAttempt(vault, compute_login_id(vault, owner.name), "another address").charge_counters()
    assert_success(post_sign_in(server.create_client(), owner.name))


def test_a_reset_clears_every_delay(server, run_cli):
    owner, client = server.create_user("woman"), server.create_client()
    assert [post_sign_in(client, owner.name, OTHER_PASSWORD).status_code for _ in range(7)][-1] == 429
    run_cli(
        "clinic",
        "reset-user",
        owner.name,
        *build_location_options(server.location),
        input=OTHER_PASSWORD + "\n",
    )
    assert_success(post_sign_in(client, owner.name, OTHER_PASSWORD))
