"""The encryption key's status. No route returns the key itself."""

from typing import Annotated

from pydantic import BaseModel, Field

from cervirisk.clinic.domain.fields import Form
from cervirisk.clinic.services import key_copy
from cervirisk.clinic.web.access import AdminActor, AdminWriter
from cervirisk.clinic.web.routing import CurrentClinic, create_api_router

router = create_api_router("Admin")


class KeyView(BaseModel):
    id: str = Field(description="The current key's id, which is not secret. Each rotation changes it.")
    path: str = Field(description="The key file on the server.")
    copied: bool = Field(description="Whether an admin has confirmed a copy of the current key.")


class KeyCopyRequest(Form):
    id: Annotated[str, Field(max_length=64)]


@router.get("/key")
def get_key_status(clinic: CurrentClinic, _actor: AdminActor) -> KeyView:
    uncopied_key_id = key_copy.get_uncopied_key_id(clinic.vault)
    keyring = clinic.vault.keyring
    return KeyView(
        id=keyring.current_key_id, path=str(keyring.path.absolute()), copied=uncopied_key_id is None
    )


@router.post("/key/confirm-copy", status_code=204)
def confirm_key_copy(form: KeyCopyRequest, clinic: CurrentClinic, actor: AdminWriter) -> None:
    """Ends the reminder until the next rotation. Responds with 409 if `id` is not the current key's."""
    key_copy.confirm_key_copy(clinic.vault, actor, form.id)
