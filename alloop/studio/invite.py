"""Gives a person a login of their own on the local server, whose sign-up is otherwise closed."""

import httpx

from alloop.errors import AlloopError, UsageError
from alloop.progress import progress
from alloop.studio.local import LocalStudio, Login


@progress("Waiting for Label Studio")
def invite(studio: LocalStudio, email: str) -> Login:
    """Create a login and return it. Its password is shown once, and is not stored."""
    if (url := studio.url()) is None:
        raise AlloopError("The local Label Studio is not running. Start it with `alloop studio start`.")
    login, owner = Login(username=email.strip().lower()), {"Authorization": f"Token {studio.login().token}"}
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            users = http.get("/api/users/", headers=owner).raise_for_status().json()
            if login.username in [user["email"] for user in users]:
                raise AlloopError(f"{login.username} has a login already. For a new password, add `--reset`.")
            token = http.get("/api/invite", headers=owner).raise_for_status().json()["token"]
            page = f"/user/signup/?token={token}"
            http.get(page).raise_for_status()
            fields = {"email": login.username, "password": login.password}
            signed_up = http.post(
                page, data=fields | {"csrfmiddlewaretoken": http.cookies.get("csrftoken") or ""}
            )
            if not signed_up.is_redirect:
                signed_up.raise_for_status()
    except httpx.HTTPError as error:
        # The error's own text has the address, with the sign-up token in it.
        raise AlloopError(
            f"Label Studio could not create the login ({type(error).__name__}). {studio.log} may say why."
        ) from None
    if not signed_up.is_redirect:
        raise UsageError(
            f"Label Studio needs an e-mail address as a login, and {email!r} is not one. No mail is sent."
        )
    return login


def reset_password(studio: LocalStudio, email: str) -> Login:
    """Give a login a new password. Label Studio has no API for this, so a script runs in its environment."""
    login = Login(username=email.strip().lower())
    if login.username == studio.login().username:
        raise UsageError("That is alloop's own login. `alloop studio start` shows its password.")
    if studio.run_python(_RESET, f"{login.password} {login.username}").strip().splitlines()[-1:] != ["1"]:
        raise AlloopError(f"{login.username} has no login. Leave out `--reset` to make one.")
    return login


_RESET = """
import os, sys, django, label_studio
sys.path.insert(0, os.path.dirname(label_studio.__file__))
django.setup()
from django.contrib.auth import get_user_model, hashers
password, email = sys.stdin.read().split(" ", 1)
print(get_user_model().objects.filter(email=email).update(password=hashers.make_password(password)))
"""
