"""`evoloom serve`."""

import ctypes
import gc
import json
import os
import platform
import re
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
from threadpoolctl import threadpool_limits
from tornado.ioloop import PeriodicCallback
from tornado.netutil import bind_sockets
from tornado.process import fork_processes, task_id

from evoloom import InputError, catalog
from evoloom_app.computing.warm import FIRST, warm_in_background
from evoloom_app.computing.worker import end_workers_on_sigterm
from evoloom_app.lessons.commands import check, chosen
from evoloom_app.lessons.secret import teacher_key
from evoloom_app.pages import page_of
from evoloom_app.private_api import listen_on
from evoloom_app.site.class_pages import class_pages
from evoloom_app.site.routes import build_document
from evoloom_app.workbench.uploads import remove_expired

LOOPBACK = ("127.0.0.1", "localhost")


def _check_users(given: str) -> None:
    """Panel takes any name that is not a file as the password that everyone shares."""
    if not (os.path.exists(given) or re.search(r"(?i)\.js[no]*$|^(\.{0,2}|~|[a-z]:)[/\\]", given)):
        return
    try:
        users = json.loads(Path(given).read_text("utf-8"))
    except OSError as error:
        raise InputError(
            f"The file of users {given} cannot be read: {error.strerror}. Correct its name; a "
            "shared password must not look like a file's name."
        ) from error
    except ValueError:
        users = None
    passwords = users.values() if isinstance(users, dict) else ()
    if not passwords or not all(isinstance(word, str) and word for word in passwords):
        raise InputError(f'{given} must be JSON that gives each password: {{"name": "password"}}.')


def _complete(login: dict[str, Any]) -> dict[str, Any]:
    """Panel's login options, with fresh secrets for those not given."""
    login = {"cookie_secret": secrets.token_hex(32)} | login
    _check_users(login.get("basic_auth", ""))
    if "oauth_provider" not in login:
        return login | {"login_template": str(Path(__file__).with_name("login.html"))}
    from cryptography.fernet import Fernet

    try:
        pn.state.encryption = Fernet(login.get("oauth_encryption_key") or Fernet.generate_key())
        return login | {"oauth_extra_params": json.loads(login.get("oauth_extra_params", "{}"))}
    except ValueError as error:
        raise InputError(f"An OAuth option is malformed: {error}") from error


def _listen(address: str, port: int, processes: int) -> list[socket.socket]:
    """Bind the port and fork. Returns in each process, with its sockets."""
    if processes < 1 or (processes > 1 and not hasattr(os, "fork")):
        raise InputError("--processes must be at least 1, and on Windows exactly 1.")
    try:
        listeners = bind_sockets(port, address)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address}:{port}: {error}. Choose another with --port."
        ) from error
    if processes > 1 and sys.platform == "linux":
        # On one shared socket, whichever process wakes first takes a whole class.
        for listener in listeners:
            listener.close()
        fork_processes(processes)
        listeners = bind_sockets(port, address, reuse_port=True)
    elif processes > 1:
        fork_processes(processes)
    return listeners


def _key_line() -> str:
    try:
        return f"Keep its key from students: {teacher_key()}"
    except InputError as error:  # every other page works without it
        return str(error)


def run_server(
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
    sys.setswitchinterval(0.0002)  # a slider must not wait 5 ms for the GIL at each NumPy call
    login = _complete(login) if login else {}
    remove_expired()
    if lessons:
        check(chosen([], lessons))
    own = LOOPBACK if address in (*LOOPBACK, "0.0.0.0", "::") else (*LOOPBACK, address)
    for name in FIRST:  # loaded once, before any process is forked
        catalog[name], page_of(name)
    # Bokeh collects garbage whenever a page closes, and everyone waits; spare it the libraries.
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)
    parent = os.getpid()
    listeners = _listen(address, port, processes)
    routes: Any = {"/": lambda: build_document(lessons, has_classes=True)}
    server = pn.io.server.get_server(
        routes,
        address="127.0.0.1",
        websocket_origin=[*origins, *(f"{host}:{port}" for host in own)],
        prefix=prefix,
        extra_patterns=class_pages(lessons),
        location=False,
        check_unused_sessions_milliseconds=2000,
        unused_session_lifetime_milliseconds=15000,
        session_token_expiration=3600,
        **login,
    )
    listen_on(server, listeners)
    if not task_id():
        url = f"http://{address}:{port}{server.prefix}/"
        print(f"evoloom is at {url} (Ctrl+C stops it)", flush=True)
        print(f"The teacher's page is at {url}teacher. {_key_line()}", flush=True)
        warm_in_background()
        if show:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    end_workers_on_sigterm()
    if processes > 1:  # however the parent ends, its children must not go on serving
        stop = partial(signal.raise_signal, signal.SIGTERM)
        PeriodicCallback(lambda: None if os.getppid() == parent else stop(), 500).start()
    if platform.libc_ver()[0] == "glibc":  # which otherwise keeps what threads have freed
        PeriodicCallback(partial(ctypes.CDLL(None).malloc_trim, 0), 5000).start()
    server.start()
    server.io_loop.start()
