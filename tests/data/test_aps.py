import functools
import http.server
import threading
import zipfile
from dataclasses import replace

import pytest

from missfit.data.aps import MEMBERS, Archive, fetch_aps
from missfit.data.files import file_digest
from missfit.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSFIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    path = tmp_path / "aps.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for member in MEMBERS:
            archive.writestr(member, f"A notice.\n\nclass,aa_000\nneg,{member}\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield Archive(f"http://127.0.0.1:{server.server_port}/aps.zip", path.stat().st_size, file_digest(path))
        server.shutdown()


def test_the_archive_is_downloaded_once_with_progress(served, tmp_path, capsys):
    train, test = fetch_aps(served)
    assert MEMBERS[1] in test.read_text()
    assert "100%" in capsys.readouterr().out
    (tmp_path / "aps.zip").unlink()
    assert fetch_aps(served) == (train, test)


def test_a_wrong_checksum_leaves_nothing_in_the_cache(served, tmp_path):
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_aps(replace(served, sha256="0" * 64))
    assert not list((tmp_path / "cache").iterdir())


def test_offline_it_says_where_to_put_the_file_and_then_uses_it(served, tmp_path, free_port):
    offline = replace(served, url=f"http://127.0.0.1:{free_port()}/aps.zip")
    with pytest.raises(InputError, match="save it as") as error:
        fetch_aps(offline)
    (tmp_path / "aps.zip").rename(str(error.value).split("save it as ")[1].removesuffix("."))
    assert MEMBERS[0] in fetch_aps(offline)[0].read_text()
