"""Sends Python objects over a socket. Arrays travel beside the pickle, uncopied, and /dev/shm is not involved.

multiprocessing's connections copy what they receive, which doubles the training process's cost of taking a batch.
"""

from __future__ import annotations

import pickle
import socket
import struct
from typing import Any

import numpy as np

SMALLEST_SEPARATE_BUFFER = 1 << 16
LENGTH = struct.Struct("<Q")
# One call fills a whole buffer, so the receiving thread rarely competes with training for the interpreter.
WAIT_FOR_ALL = getattr(socket, "MSG_WAITALL", 0)


def send(connection: socket.socket, message: Any) -> None:
    buffers: list[memoryview] = []

    def is_inline(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < SMALLEST_SEPARATE_BUFFER:
            return True
        buffers.append(buffer.raw())
        return False

    body = pickle.dumps(message, protocol=5, buffer_callback=is_inline)
    head = pickle.dumps((body, [buffer.nbytes for buffer in buffers]))
    connection.sendall(LENGTH.pack(len(head)) + head)
    for buffer in buffers:
        connection.sendall(buffer)


def receive(connection: socket.socket) -> Any:
    """Raises EOFError if the other end is gone."""
    (length,) = LENGTH.unpack(_read(connection, LENGTH.size))
    body, sizes = pickle.loads(_read(connection, length))
    return pickle.loads(body, buffers=[_read(connection, size) for size in sizes])


def _read(connection: socket.socket, size: int) -> memoryview:
    content = np.empty(size, np.uint8).data
    filled = 0
    while filled < size:
        count = connection.recv_into(content[filled:], 0, WAIT_FOR_ALL)
        if not count:
            raise EOFError
        filled += count
    return content
