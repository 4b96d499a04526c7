"""Where published models are downloaded from, and where they are cached. The hosts are those that PaddleX uses."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Sequence

import yaml

from ..errors import Refusal
from ..runtime import archives, downloads, files

BOS = "bos"  # Paddle's own server, and the only host with training weights
HOSTS = ("huggingface", "aistudio", "modelscope", BOS)  # in PaddleX's order
DESCRIPTION = "inference.yml"
# In the order of their download, so that the last one marks a whole model.
MODEL_FILES = (DESCRIPTION, "inference.json", "inference.pdiparams")

_WEIGHTS_FOLDER = "https://paddle-model-ecology.bj.bcebos.com/paddlex/official_pretrained_model"
_OWN_SERVERS = re.compile(r"https?://(paddleocr|paddle-model-ecology|paddle-imagenet-models-name)\.bj\.bcebos\.com/")
_ANY_RUNS_FILE = re.compile(r"(best_accuracy|latest|student|model|inference|iter_epoch_\d+)\.", re.IGNORECASE)


def _weights_folder() -> str:
    return (os.environ.get("PPOCR_MODEL_URL") or _WEIGHTS_FOLDER).rstrip("/")


def weights_url(name: str) -> str:
    return f"{_weights_folder()}/{name}_pretrained.pdparams"


def _archive_url(name: str) -> str:
    """A mirror has the server's two folders, or one folder with both kinds of file."""
    folder = _weights_folder().replace("official_pretrained_model", "official_inference_model/paddle3.0.0")
    return f"{folder}/{name}_infer.tar"


def _hub_url(host: str, name: str, file: str) -> str:
    hugging_face = os.environ.get("PADDLE_PDX_HUGGING_FACE_ENDPOINT", "https://huggingface.co").rstrip("/")
    return {
        "huggingface": f"{hugging_face}/PaddlePaddle/{name}/resolve/main/{file}",
        "aistudio": f"https://git.aistudio.baidu.com/api/v1/repos/PaddleX/{name}/media/{file}",
        "modelscope": f"https://modelscope.cn/api/v1/models/PaddlePaddle/{name}/repo?Revision=master&FilePath={file}",
    }[host]


def chosen_hub() -> str | None:
    """The hub that the user has told PaddleX to ask first."""
    chosen = os.environ.get("PADDLE_PDX_MODEL_SOURCE", "").lower()
    return chosen if chosen in HOSTS and chosen != BOS else None


def _hosts_to_ask() -> list[str]:
    """A mirror stands in for every host but the chosen one."""
    chosen = os.environ.get("PADDLE_PDX_MODEL_SOURCE", "").lower()
    hosts = [host for host in HOSTS if host in (chosen, BOS) or not os.environ.get("PPOCR_MODEL_URL")]
    return sorted(hosts, key=lambda host: host != chosen)


def placed_by_name(url: str) -> Path | None:
    """The file that PaddleOCR's scripts would take for `url`, if that is a published model's own address.

    They cache by name alone, and that is where people put files for an offline machine.
    """
    name = downloads.file_name(url)
    is_published = bool(_OWN_SERVERS.match(url)) or url == f"{_weights_folder()}/{name}"
    path = downloads.cache_dir() / "models" / name
    return path if is_published and not _ANY_RUNS_FILE.match(name) and path.is_file() else None


def paddlex_folder(name: str) -> Path:
    """Where `paddleocr` keeps the inference model once it has used it."""
    return Path(os.environ.get("PADDLE_PDX_CACHE_HOME") or Path.home() / ".paddlex", "official_models", name)


def _own_folder(name: str, host: str) -> Path:
    """One for each host, whose copies of a model may differ."""
    return downloads.cache_dir() / "models" / "inference" / host / name


def cached_folder(name: str, file: str = MODEL_FILES[-1]) -> Path | None:
    """A folder on this machine that has the published inference model, or at least that file of it."""
    folders = [paddlex_folder(name), *(_own_folder(name, host) for host in HOSTS)]
    return next((folder for folder in folders if (folder / file).is_file()), None)


def download_folder(name: str, wanted: Sequence[str] = MODEL_FILES, hosts: Sequence[str] = ()) -> Path:
    """Gets those files of the published inference model from the first host that has them."""
    failures = []
    for host in hosts or _hosts_to_ask():
        try:
            return _from_archive(name) if host == BOS else _from_hub(host, name, wanted)
        except Refusal as refusal:
            failures.append(f"{host}: {getattr(refusal, 'cause', '') or str(refusal).rstrip('.')}")
    raise Refusal(
        f"No host delivered the inference model ({'; '.join(failures)}). A copy that paddleocr has used would do too, "
        f"but {paddlex_folder(name)} holds none."
    )


def _from_hub(host: str, name: str, wanted: Sequence[str]) -> Path:
    folder = _own_folder(name, host)
    for file in wanted:
        check = _require_description if file == DESCRIPTION else None
        downloads.fetch(_hub_url(host, name, file), folder / file, check=check)
    return folder


def _require_description(path: Path) -> None:
    if "PostProcess" not in read_description(path):
        raise Refusal("A proxy or a login page has answered.")


def _from_archive(name: str) -> Path:
    url = _archive_url(name)
    unpacked = archives.unpack(downloads.fetch(url, check=lambda path: archives.require_whole(path, url)), url)
    folder = _own_folder(name, BOS)
    if not any(unpacked.rglob(MODEL_FILES[-1])):
        raise Refusal(f"{url} holds no inference model.")
    for path in sorted(unpacked.rglob("inference.*"), key=lambda path: path.name == MODEL_FILES[-1]):
        try:
            files.copy(path, folder / path.name)
        except OSError as error:
            raise Refusal(files.explain(error, folder)) from error
    return folder


def read_description(path: Path) -> dict[str, Any]:
    """The sections of an inference.yml."""
    try:
        # Every value as text: YAML would make a number of the entry 1, and nothing of the entry ~.
        content = yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {name: section for name, section in content.items() if isinstance(section, dict)}
    except (yaml.YAMLError, AttributeError, OSError) as error:
        raise Refusal(f"{path} is damaged, so the model's dictionary cannot be read. Copy it again.") from error


def characters_in(description: dict[str, Any]) -> list[str] | None:
    return description.get("PostProcess", {}).get("character_dict") or None
