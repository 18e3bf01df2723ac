"""Encrypts and sends an offline entry as the app does, without a browser."""

import json
import os
from base64 import b64decode, b64encode

from clinic.harness import ANSWERS, assert_success, format_days_ago
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def seal_entry(client, patient, **overrides):
    """Return the encrypted request body for an assessment of `patient` dated three days ago, with `overrides`."""
    payload = {
        "author": client.id,
        "key": os.urandom(8).hex(),
        "date": format_days_ago(3),
        "assessment": {"answers": ANSWERS, "patient": patient},
    } | overrides
    clinic_point = b64decode(assert_success(client.get("/session"))["outbox_key"])
    clinic_key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), clinic_point)
    ephemeral_key = ec.generate_private_key(ec.SECP256R1())
    shared_secret = ephemeral_key.exchange(ec.ECDH(), clinic_key)
    content_key = HKDF(SHA256(), 32, None, b"cervirisk outbox 1").derive(shared_secret)
    nonce = os.urandom(12)
    fields = {
        "key": ephemeral_key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint),
        "nonce": nonce,
        "content": AESGCM(content_key).encrypt(nonce, json.dumps(payload).encode(), None),
    }
    return {"format": 1} | {name: b64encode(value).decode() for name, value in fields.items()}


def send_offline_entry(client, patient, **overrides):
    """Send the entry that `seal_entry` builds, and return its status."""
    return assert_success(client.post("/outbox", json=seal_entry(client, patient, **overrides)))["status"]
