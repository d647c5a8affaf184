"""The APS Failure at Scania Trucks data (Scania CV AB; T. Lindgren and J. Biteus, 2016), fetched once."""

import http.client
import os
import sys
import urllib.error
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from missfit.data.files import atomically, file_digest
from missfit.errors import InputError

TIMEOUT_SECONDS = 30
BLOCK = 2**16
MEMBERS = ("aps_failure_training_set.csv", "aps_failure_test_set.csv")


@dataclass(frozen=True)
class Archive:
    """Where the official archive is, and its size in bytes and checksum."""

    url: str = "https://archive.ics.uci.edu/static/public/421/aps+failure+at+scania+trucks.zip"
    size: int = 56_618_034
    sha256: str = "5504d0402f54faaf97ac0ca085a621645763f5cfea2eb29c592b057d43d4db89"


def cache_folder() -> Path:
    """The folder for downloads: `MISSFIT_CACHE`, or else `~/.cache/missfit`."""
    return Path(os.environ.get("MISSFIT_CACHE") or Path.home() / ".cache" / "missfit")


def _download(archive: Archive, path: Path) -> None:
    progress = tqdm(desc="Downloading the APS data", total=archive.size, unit="B", unit_scale=True, file=sys.stdout)
    with progress, atomically(path) as part, part.open("wb") as saved:
        try:
            with urllib.request.urlopen(archive.url, timeout=TIMEOUT_SECONDS) as response:
                while saved.tell() <= archive.size and (block := response.read(BLOCK)):
                    progress.update(saved.write(block))
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            raise InputError(
                f"The APS data could not be downloaded ({error}). Fetch {archive.url} elsewhere and save it as {path}."
            ) from None
        saved.flush()
        _verify(archive, part, f"The download from {archive.url}")


def _verify(archive: Archive, path: Path, what: str) -> None:
    if file_digest(path) != archive.sha256:
        raise InputError(f"{what} has the wrong checksum: the official archive's SHA-256 is {archive.sha256}.")


def fetch_aps(archive: Archive = Archive()) -> tuple[Path, Path]:
    """The paths of the training and test files, unpacked from `archive` unless they are in the cache.

    Raises InputError if the download fails or its checksum is wrong.
    """
    folder = cache_folder()
    train, test = (folder / member for member in MEMBERS)
    if not (train.is_file() and test.is_file()):
        path = folder / "aps+failure+at+scania+trucks.zip"
        if path.is_file():
            _verify(archive, path, str(path))
        else:
            _download(archive, path)
        with zipfile.ZipFile(path) as packed:
            for member in MEMBERS:
                with atomically(folder / member) as part:
                    part.write_bytes(packed.read(member))
    return train, test
