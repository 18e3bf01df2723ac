"""Request and response bodies shared by the account, session, token and admin routes."""

from typing import Annotated

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.services.accounts.users import Role, User

SecretText = Annotated[str, Field(max_length=1000)]


class PasswordRequest(Form):
    password: SecretText


class CredentialsRequest(PasswordRequest):
    username: SecretText


class AccountView(BaseModel):
    id: str
    name: str
    role: Role
    disabled: bool
    second_factor: bool
    recovery_codes: int
    version: str = Field(description="Changes whenever the role, status or credentials do.")
    needs: str | None = Field(description="The pending setup step, if any: password or second_factor.")


def build_account_view(user: User) -> AccountView:
    return AccountView(
        id=user.id,
        name=user.name,
        role=user.role,
        disabled=user.disabled,
        second_factor=bool(user.totp),
        recovery_codes=len(user.recovery),
        version=user.version,
        needs=user.pending_setup,
    )
