"""Downloads, from a loopback server that misbehaves on request."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from ppocr.training.errors import Refusal
from ppocr.training.runtime import downloads

URL = "https://files.test/w.pdparams"
CHUNK = downloads.CHUNK_BYTES


def content(seed, chunks=10):
    return random.Random(seed).getrandbits(8 * chunks * CHUNK).to_bytes(chunks * CHUNK, "little")


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_each_address_is_downloaded_once_and_keeps_its_own_content(internet):
    urls = [f"https://files.test/{path}" for path in ("a/w.pdparams", "b/w.pdparams", "b/w.pdparams?version=2")]
    internet.files = {url: url.encode() for url in urls}
    for url in urls * 2:
        cached = downloads.fetch(url)
        assert (cached.name, cached.read_text()) == ("w.pdparams", url)
    assert internet.asked == urls


@pytest.mark.parametrize("has_ranges, has_versions", [(True, True), (False, True), (False, False)])
def test_a_server_error_and_a_cut_connection_are_tried_again(internet, tmp_path, has_ranges, has_versions):
    internet.files[URL], internet.faults = content(0), [503, ("cut", 3 * CHUNK + 5)]
    internet.has_ranges, internet.has_versions = has_ranges, has_versions
    assert downloads.fetch(URL).read_bytes() == content(0)
    assert files_in(tmp_path) == ["w.pdparams"]


@pytest.mark.parametrize("seed", range(4))
def test_a_file_arrives_whole_over_connections_that_each_carry_a_part(internet, seed):
    internet.files[URL], internet.most_bytes = content(seed), random.Random(seed).randrange(CHUNK, 3 * CHUNK)
    assert downloads.fetch(URL).read_bytes() == content(seed)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_next_command_resumes_unless_the_file_has_changed(internet, tmp_path, is_replaced):
    internet.files[URL], internet.faults = content(0), [("cut", 9 * CHUNK)] + [404] * 2
    with pytest.raises(Refusal, match="Run the command again to resume"):
        downloads.fetch(URL)
    internet.files[URL] = content(int(is_replaced))
    internet.asked.clear()
    internet.most_bytes = CHUNK
    assert downloads.fetch(URL).read_bytes() == internet.files[URL]
    assert (len(internet.asked) == 2) != is_replaced  # one request for the version, and one for the last tenth
    assert files_in(tmp_path) == ["w.pdparams"]


def test_ranks_can_download_one_file_together(internet, tmp_path):
    internet.files[URL] = content(0, 40)
    with ThreadPoolExecutor(4) as ranks:
        assert set(ranks.map(lambda _: downloads.fetch(URL).read_bytes(), range(4))) == {internet.files[URL]}


def test_a_rank_that_finishes_while_another_resumes_spoils_nothing(internet, monkeypatch):
    internet.files[URL], internet.faults = content(0), [("cut", 5 * CHUNK)]

    def get(url, real=requests.get, **options):
        if "Range" in options["headers"]:
            monkeypatch.setattr(requests, "get", real)
            downloads.fetch(URL)
        return real(url, **options)

    monkeypatch.setattr(requests, "get", get)
    assert downloads.fetch(URL).read_bytes() == content(0)


@pytest.mark.parametrize("faults, cause", [([404], "404"), ([500] * 3, "500")])
def test_a_failed_download_is_explained_and_leaves_no_file(internet, tmp_path, faults, cause):
    internet.files[URL], internet.faults = b"w", list(faults)
    with pytest.raises(Refusal, match=f"{cause}.*save it as"):
        downloads.fetch(URL)
    assert len(internet.asked) == len(faults) and not files_in(tmp_path)


@pytest.mark.parametrize("has_versions", [True, False])
def test_a_server_that_never_gets_further_is_given_up(internet, has_versions):
    internet.files[URL], internet.most_bytes = content(0), 2 * CHUNK
    internet.has_ranges, internet.has_versions = False, has_versions
    with pytest.raises(Refusal, match="more expected") as refusal:
        downloads.fetch(URL)
    assert ("resume" in str(refusal.value)) == has_versions


def test_a_file_with_another_checksum_is_not_kept(internet, tmp_path):
    internet.files[URL] = b"<html>Please log in"
    with pytest.raises(Refusal, match="login page"):
        downloads.fetch(URL, sha256="0" * 64)
    assert not files_in(tmp_path)
