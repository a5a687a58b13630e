"""Serves the editor to this machine's own browser, and to no other page."""

import logging
import secrets
import webbrowser
from collections.abc import Callable
from contextlib import suppress

from bokeh.application import Application
from bokeh.application.handlers.function import FunctionHandler
from bokeh.document import Document
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from trundle.editor.layers import Layers
from trundle.editor.page import Page
from trundle.maps.footways import read_network
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore
from trundle.settings import RobotSettings
from trundle.streets.checks import WayChecker

_LOOPBACK = "127.0.0.1"


def serve(store: MapStore, robot: RobotSettings, port: int, opens_browser: bool, say: Callable[[str], None]) -> None:
    """Until Ctrl-C. The address holds a secret, so that this machine's other users cannot write either."""
    read_network(store.folder)
    checker, overview = WayChecker(Relief(store), robot), Layers.overview_of(store)

    def open_page(document: Document) -> None:
        Page(document, store, robot, checker, overview)

    sockets, path = bind_sockets(port, _LOOPBACK), f"/{secrets.token_urlsafe(16)}"
    host = f"{_LOOPBACK}:{sockets[0].getsockname()[1]}"
    settings.resources.set_value("server")
    settings.allowed_ws_origin.set_value([host])
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    # With no index, since that would lead anyone to the secret.
    application = BokehTornado(
        {path: Application(FunctionHandler(open_page))}, extra_websocket_origins=[host], use_index=False
    )
    (http := HTTPServer(application)).add_sockets(sockets)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    say(f"The editor is at http://{host}{path}\nSave there, then end it with Ctrl-C.")
    if opens_browser:
        webbrowser.open(f"http://{host}{path}")
    with suppress(KeyboardInterrupt):
        server.io_loop.start()
