"""Runs the app on a real server."""

import logging
import signal
import socket
from collections.abc import Callable

from waitress.server import create_server

from regua.common.errors import InputError
from regua.suite.project import ProjectFolder
from regua.web.access import Access
from regua.web.app import MAX_FORM_BYTES, create_app
from regua.web.site import Site

_THREADS = 4


def serve(
    project: ProjectFolder, access: Access, host: str, port: int, ready: Callable[[str], None]
) -> None:
    """Returns when it is interrupted or terminated."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    site = Site(project)
    server = create_server(
        create_app(site, access),
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=2 * MAX_FORM_BYTES,
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    try:
        ready(f"http://{name}:{listener.getsockname()[1]}/")
        server.run()
    finally:
        site.flush()
