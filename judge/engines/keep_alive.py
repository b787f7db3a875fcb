"""Sockets that stay known to a NAT gateway while a reply takes minutes to write."""

import socket
from contextlib import suppress
from typing import Any

# Gateways forget a silent connection after about four minutes. macOS calls the first TCP_KEEPALIVE.
SECONDS = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 30}


def probing_socket(address: tuple[Any, ...]) -> socket.socket:
    """A socket with TCP keep-alive, for one result of `getaddrinfo`."""
    family, kind, protocol, *_ = address
    opened = socket.socket(family, kind, protocol)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, seconds in SECONDS.items():
        with suppress(AttributeError, OSError):  # not every system has each option
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), seconds)
    return opened
