"""Downloads one file of known size and checksum, over a connection that may stall or drop."""

import hashlib
import http.client
import urllib.error
import urllib.request
from http import HTTPStatus
from pathlib import Path

import filelock
import tenacity

TIMEOUT_SECONDS = 5  # A connection that is silent for this long is replaced by a new one.
PATIENCE_SECONDS = 15  # We give up when new connections have brought nothing for this long.
PAUSE_SECONDS = 1
# A body that is cut short can raise IncompleteRead, which is an HTTPException and no OSError.
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class DownloadError(Exception):
    """Says why a download failed. What to do about it is for the caller to say."""


def has_checksum(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def download(url: str, path: Path, size: int, sha256: str) -> None:
    """The bytes gather in a part file, which a later call continues if this one fails."""
    part = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Two commands may want the same file. The second waits here, and then finds it done.
        with filelock.FileLock(f"{path}.lock"):
            if has_checksum(path, sha256):
                return
            # What an earlier call left may be damaged. If so, a fresh start deserves a try too.
            for _ in range(2 if part.exists() else 1):
                _complete(url, part, size)
                if has_checksum(part, sha256):
                    part.replace(path)
                    return
                part.unlink()
    except NETWORK_ERRORS as error:
        raise DownloadError(str(error)) from None
    raise DownloadError("what came has the wrong checksum")


def _complete(url: str, part: Path, size: int) -> None:
    patiently = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
        wait=tenacity.wait_fixed(PAUSE_SECONDS),
        reraise=True,
    )
    # The patience starts afresh after every gain, so a large file survives any number of drops.
    while _length(part) < size:
        patiently(_extend, url, part, size)


def _extend(url: str, part: Path, size: int) -> None:
    """Makes one request, and fails only if that leaves the part file no longer than it was."""
    had = _length(part)
    try:
        _receive(url, part, size)
    except NETWORK_ERRORS:
        if _length(part) == had:
            raise
    if _length(part) == had:
        raise ConnectionError("the connection ended early")


def _receive(url: str, part: Path, size: int) -> None:
    start = _length(part)
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            start = 0  # A server is free to ignore Range and to send the whole file.
            if response.length not in (None, size):  # It may be a network's log-in page.
                raise DownloadError(f"the server offers {response.length:,} bytes, not {size:,}")
        part.touch()
        with part.open("r+b") as file:
            file.seek(start)
            # read1 hands over whatever has arrived, while read would lose that in a time-out.
            while chunk := response.read1(min(size - file.tell(), 2**20)):
                file.write(chunk)


def _may_pass(error: BaseException) -> bool:
    """A busy server or a bad connection may recover, but an answer like "not found" is final."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code == HTTPStatus.TOO_MANY_REQUESTS
    return isinstance(error, NETWORK_ERRORS)


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
