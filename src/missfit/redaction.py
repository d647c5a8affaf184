"""The one place that takes passwords out of text, for whatever is printed or stored."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO, cast
from urllib.parse import quote

HIDDEN = "***"
_PASSWORD_KEYS = "password|passwd|pwd|passphrase"
_KEYS = rf"(?:{_PASSWORD_KEYS}|secret|token|(?:api|access|account|secret)[_-]?key|sig|signature|credentials?)"
# A value may hold any character, so it ends only where the next parameter starts or its word ends.
_VALUE = r"""\S+?(?=&[\w-]+=|['".,:)]{0,3}(?:\s|$))"""
# The first group of each stays, and the rest is hidden. Each errs on the side of hiding too much.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"((?:[?&;]|--|%3F|%26|%3B)[\w.-]{{0,40}}{_KEYS}(?:=|%3D)){_VALUE}",  # ?password=, &X-Amz-Signature=
        rf"((?:{_PASSWORD_KEYS})=|--(?:{_PASSWORD_KEYS}|token) |(?-i:Bearer) )(?:'[^']*'|{_VALUE})",  # host=h password=
        rf"""({_KEYS}['"]: )(?:'[^']*'|"[^"]*"|[^\s,}}]+)""",  # {'password': ...}
        r"(://)[^\s:/]+(?=:x-oauth-basic@)",  # GitHub's way to give a token
        r"(:/+[^\s:/]*:)\S+(?=@)",  # ://user:password@, also once a path has merged the two slashes
        r"(https?:/+)[^\s:/?]+(?=:?@(?![^\s/]*@))",  # a token in place of the user
        r"""((?:^|[\s'"=])[\w.@-]{1,80}:)[^\s/]\S*(?=@[\w.-]+(?::\d|/))""",  # user:password@host:port, with no scheme
    )
]
# The same two places in a value that is known to be one whole URL, where a space does not end the password.
_AFTER_USER = re.compile(r"(://[^:/]*:)(?!\d+[/?#])(.+)(?=@)", re.DOTALL)
_AS_PARAMETER = re.compile(rf"([?&][\w.-]*{_KEYS}=)(.+?)(?=&[\w-]+=|$)", re.DOTALL | re.IGNORECASE)
_passphrases: set[re.Pattern[str]] = set()


def without_passwords(text: str) -> str:
    """`text`, with `***` for each password, token or key in a URL or connection string."""
    for pattern in (*_passphrases, *_PATTERNS):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def remember_passwords(values: Iterable[str]) -> None:
    """Learn the passwords with spaces in `values`, each one whole setting: in running text, nothing marks their end."""
    for value in values:
        for found in (*_AFTER_USER.finditer(value), *_AS_PARAMETER.finditer(value)):
            if re.search(r"\s", found[2]):
                # Whatever quotes or escapes the text may change what stands between the words.
                words = r"\W+?".join(re.split(r"\W+", found[2]))
                _passphrases.add(re.compile(rf"({re.escape(found[1].lstrip(':/'))}){words}(?=[@&'\"\s]|$)"))


def with_escaped_password(url: str) -> str:
    """`url`, with its password percent-encoded. A parser would take a part of `p@ss/word` for a host, and print it."""
    for pattern, safe in ((_AS_PARAMETER, "%+"), (_AFTER_USER, "%")):
        if found := pattern.search(url):
            url = url[: found.start(2)] + quote(found[2], safe=safe, errors="surrogateescape") + url[found.end(2) :]
    return url


class _RedactingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(without_passwords(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def redacted_output() -> Iterator[None]:
    """Redact standard output and error, and with them every log handler that a library sets up within the block."""
    with (
        contextlib.redirect_stdout(cast(TextIO, _RedactingStream(sys.stdout))),
        contextlib.redirect_stderr(cast(TextIO, _RedactingStream(sys.stderr))),
    ):
        yield
