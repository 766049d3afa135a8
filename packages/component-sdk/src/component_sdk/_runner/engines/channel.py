"""The messages between the runner and a fork server."""

import pickle
import socket
import struct
from typing import Any, NamedTuple

INTERRUPT = "interrupt"
_LENGTH = struct.Struct("!Q")


class Relocation(NamedTuple):
    """A server's answer to a job that must run in a virtual environment."""

    python: str
    commands: str
    site_packages: str


def send(channel: socket.socket, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    channel.sendall(_LENGTH.pack(len(data)) + data)


def receive(channel: socket.socket) -> Any:
    """Raises EOFError or OSError when the other end is gone."""
    (length,) = _LENGTH.unpack(_read(channel, _LENGTH.size))
    return pickle.loads(_read(channel, length))


def _read(channel: socket.socket, count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        piece = channel.recv(min(count - len(data), 1 << 20))
        if not piece:
            raise EOFError
        data += piece
    return data
