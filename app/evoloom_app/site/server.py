"""`evoloom serve`."""

import gc
import json
import secrets
from pathlib import Path
from typing import Any

import panel as pn
from threadpoolctl import threadpool_limits
from tornado.process import task_id

from evoloom import InputError, catalog
from evoloom_app.computing.warm import FIRST, warm_in_background
from evoloom_app.lessons.commands import check, chosen
from evoloom_app.pages import page_of
from evoloom_app.site.routes import build_document
from evoloom_app.workbench.uploads import remove_expired

LOOPBACK = ("127.0.0.1", "localhost")


def _complete(login: dict[str, Any]) -> dict[str, Any]:
    """Panel's login options, with fresh secrets for those not given."""
    login = {"cookie_secret": secrets.token_hex(32)} | login
    if "oauth_provider" not in login:
        return login | {"login_template": str(Path(__file__).with_name("login.html"))}
    from cryptography.fernet import Fernet

    try:
        pn.state.encryption = Fernet(login.get("oauth_encryption_key") or Fernet.generate_key())
        return login | {"oauth_extra_params": json.loads(login.get("oauth_extra_params", "{}"))}
    except ValueError as error:
        raise InputError(f"An OAuth option is malformed: {error}") from error


def serve(
    port: int,
    address: str,
    processes: int,
    origins: list[str],
    prefix: str,
    show: bool,
    lessons: Path | None,
    **login: Any,
) -> None:
    """Serve until interrupted. `login` holds Panel's own authentication options."""
    threadpool_limits(1)  # visitors share the cores; one visitor's algebra must not take them all
    remove_expired()
    if lessons:
        check(chosen([], lessons))
    own = LOOPBACK if address in (*LOOPBACK, "0.0.0.0", "::") else (*LOOPBACK, address)
    for name in FIRST:  # loaded once, before any process is forked
        catalog[name], page_of(name)
    # Bokeh collects garbage whenever a page closes, and everyone waits; spare it the libraries.
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)
    login = _complete(login) if login else {}
    routes: Any = {"/": lambda: build_document(lessons)}
    try:
        server = pn.io.server.get_server(
            routes,
            port=port,
            address=address,
            websocket_origin=[*origins, *(f"{host}:{port}" for host in own)],
            prefix=prefix,
            num_procs=processes,
            location=False,
            check_unused_sessions_milliseconds=2000,
            unused_session_lifetime_milliseconds=15000,
            session_token_expiration=3600,
            **login,
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}:{port}: {error.strerror}. Choose another with --port."
        ) from error
    first = not task_id()
    if first:
        print(
            f"evoloom is at http://{address}:{port}{server.prefix}/ (Ctrl+C stops it)", flush=True
        )
        warm_in_background()
    server.start()
    if show and first:
        server.io_loop.add_callback(server.show, "/")
    server.io_loop.start()
