"""Lends a connection to a library that can only dial an address."""

import os
import secrets
import selectors
import socket
import ssl
import struct
import threading
from contextlib import suppress

from joinctl.host import deadlines

_STALL_SECONDS = 60


class Relay:
    """Passes bytes between `far` and this process's first connection to the abstract Unix socket `name`."""

    def __init__(self, far: socket.socket) -> None:
        self.name = f"joinctl-{secrets.token_hex(8)}"
        self.failure: OSError | None = None
        self._far, self._listener = far, socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self.name}")
        self._listener.listen()
        self._listener.settimeout(deadlines.etcd(_STALL_SECONDS))
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._far.fileno() < 0

    def _run(self) -> None:
        with suppress(TimeoutError), self._far, self._accept() as near, selectors.DefaultSelector() as selector:
            selector.register(near, selectors.EVENT_READ, (near, self._far))
            selector.register(self._far, selectors.EVENT_READ, (self._far, near))
            while all(self._pass_on(*key.data) for key, _ in selector.select()):
                pass

    def _accept(self) -> socket.socket:
        """Any user can dial an abstract socket, and `far` may carry this machine's credentials."""
        with self._listener:
            while True:
                near = self._listener.accept()[0]
                (pid,) = struct.unpack("i", near.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
                if pid == os.getpid():
                    return near
                near.close()

    def _pass_on(self, source: socket.socket, target: socket.socket) -> bool:
        """False once the connection is over."""
        source.setblocking(False)
        target.settimeout(deadlines.etcd(_STALL_SECONDS))
        try:
            data = source.recv(1 << 16)  # More than a TLS record holds, so none stays where `select` cannot see it.
            target.sendall(data)
        except ssl.SSLWantReadError:
            return True
        except OSError as error:
            self.failure = error
            return False
        return bool(data)
