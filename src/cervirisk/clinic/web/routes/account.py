"""The caller's password and second factor, and account erasure."""

from dataclasses import asdict

from fastapi import Request, Response

from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.services import erasure
from cervirisk.clinic.services.accounts import credentials
from cervirisk.clinic.web.access import RequiredCaller, WomanActor, clear_cookie
from cervirisk.clinic.web.account_schemas import PasswordRequest, SecretText
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Account")


class PasswordChangeRequest(PasswordRequest):
    new_password: SecretText


class TotpCodeRequest(Form):
    code: SecretText


@router.post("/account/password", status_code=204)
def change_password(form: PasswordChangeRequest, clinic: CurrentClinic, caller: RequiredCaller) -> None:
    """Revokes every other token."""
    credentials.change_password(clinic.vault, caller, form.password, form.new_password)


@router.post("/account/second-factor")
def start_second_factor(
    form: PasswordRequest, clinic: CurrentClinic, caller: RequiredCaller
) -> dict[str, str]:
    """Returns a new TOTP `secret`, with its `uri` and `qr` code. It takes effect once confirmed."""
    return asdict(credentials.start_second_factor(clinic.vault, caller, form.password))


@router.post("/account/second-factor/confirm")
def confirm_second_factor(
    form: TotpCodeRequest, clinic: CurrentClinic, caller: RequiredCaller
) -> dict[str, list[str]]:
    """Returns `recovery_codes`, which cannot be retrieved again. Revokes every other token."""
    return {"recovery_codes": credentials.confirm_second_factor(clinic.vault, caller, form.code)}


@router.post("/account/erase", status_code=204)
def erase_account(
    form: PasswordRequest,
    request: Request,
    response: Response,
    clinic: CurrentClinic,
    caller: RequiredCaller,
    _actor: WomanActor,
) -> None:
    """Erases a woman's account and all of her saved assessments."""
    credentials.confirm_password(clinic.vault, caller, form.password)
    erasure.erase_account(clinic, caller)
    clear_cookie(request, response, "token")
    clear_cookie(request, response, "device")
