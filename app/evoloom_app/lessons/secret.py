"""The secret behind the mysteries and the hand-ins' signatures."""

import hmac
import json
import logging
import secrets
from typing import Any

from evoloom import InputError
from evoloom.io.saving import whole_file
from evoloom_app import limits

SHORTEST = 32  # bytes; anything less is what a full disk has left


def _secret(create: bool) -> bytes:
    path = limits.state_folder() / "secret"
    try:
        if create and not path.exists():
            with whole_file(path, replace=False) as file:  # another process may be first
                file.write(secrets.token_hex(32).encode())
        secret = path.read_bytes()
    except OSError as error:
        logging.getLogger("evoloom").error("%s: %s", path, error.strerror)
        raise InputError(
            f"The file `secret` in the server's state folder cannot be used ({error.strerror}), "
            "and mysteries and hand-ins need it. Check the folder that EVOLOOM_STATE names."
        ) from error
    if len(secret.strip()) < SHORTEST:
        raise InputError(
            "The file `secret` in the server's state folder is damaged. Restore it; or delete it, "
            "which draws new mysteries and voids the signatures of earlier hand-ins."
        )
    return secret


def signed(*parts: Any, create: bool = True) -> bytes:
    """A signature that only this server can make. Checking one must not `create` a secret."""
    return hmac.digest(_secret(create), json.dumps(parts, sort_keys=True).encode(), "sha256")


def mystery_seed(student: str, lesson: str, step: str, create: bool = True) -> int:
    return int.from_bytes(signed("mystery", student, lesson, step, create=create)[:16])
