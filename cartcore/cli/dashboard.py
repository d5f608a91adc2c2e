"""The command that starts the dashboard, and lets its user in."""

import runpy
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Option

from cartcore.cli.terminal import say
from cartcore.errors import InputError
from cartcore.io.sources.atomic import write_file
from cartcore.resources import APP_FILE

_ADDRESS = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)
_PORT = Option(
    min=1,
    max=65535,
    metavar="N",
    envvar="STREAMLIT_SERVER_PORT",
    help="[default: 8501, or the next free]",
)


def app(
    port: Annotated[int | None, _PORT] = None,
    browser: Annotated[bool, Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Start the dashboard, for this machine only."""
    from cartcore.study.owner import TOKEN_PARAMETER, owner_token

    port = _free_port(port)
    link = f"http://{_ADDRESS}:{port}/?{TOKEN_PARAMETER}={owner_token()}"
    say("This link opens the dashboard with your files and saved edits, so keep it to yourself:")
    say(f"  {link}")
    if browser:
        threading.Thread(target=_open_when_ready, args=(link, port), daemon=True).start()
    sys.argv = ["streamlit", "run", str(APP_FILE), f"--server.address={_ADDRESS}"]
    sys.argv += [f"--server.port={port}", "--server.headless=true"]
    sys.argv += ["--logger.hideWelcomeMessage=true"]
    runpy.run_module("streamlit", run_name="__main__")


def _free_port(wanted: int | None) -> int:
    """Found before the link is given out, which must never lead to another program."""
    for port in [wanted] if wanted else _USUAL_PORTS:
        with suppress(OSError), socket.create_server((_ADDRESS, port)):
            return port
    raise InputError(f"Port {wanted or _USUAL_PORTS[0]} is not free. Give another with --port.")


def _open_when_ready(link: str, port: int) -> None:
    """By way of a private page, since other accounts can read a browser's command line."""
    from cartcore.study.owner import private_folder

    page = private_folder() / f"open-{port}.html"
    write_file(page, f'<meta http-equiv="refresh" content="0; url={link}">'.encode())
    while True:
        with suppress(OSError), socket.create_connection((_ADDRESS, port)):
            break
        time.sleep(0.1)
    webbrowser.open(page.absolute().as_uri())
