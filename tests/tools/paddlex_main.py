"""PaddleX's main.py, with the checkout in PADDLE_PDX_PADDLEOCR_PATH as its PaddleOCR plug-in, and with no network."""

import sys


def refuse_hosts(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print("tried to reach", arguments)
        raise OSError("tests reach no host")


sys.addaudithook(refuse_hosts)

import paddlex.repo_apis.PaddleOCR_api  # noqa: E402, F401  (as `paddlex --install PaddleOCR` has it imported)
from paddlex.engine import Engine  # noqa: E402

Engine().run()
