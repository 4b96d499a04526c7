"""The files of a model, with just enough in them to be found."""

import io
import pickle
import tarfile

import numpy as np

WEIGHTS = pickle.dumps({"w": np.ones(2, "float32")})
CHARACTERS = ["1", "#", "~", "no", "线"]
DESCRIPTION = "PostProcess:\n  character_dict:\n  - 1\n  - '#'\n  - ~\n  - no\n  - 线\n".encode()
INFERENCE = {"inference.json": b"{}", "inference.pdiparams": b"", "inference.yml": DESCRIPTION}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def tar_of(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()
