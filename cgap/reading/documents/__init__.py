"""The files inside PDFs and mail."""

from typing import NamedTuple

PDF, MAIL, MAILBOX = "pdf", "mail", "mailbox"
# In the TAR that a parser writes: the header that says why a file could not be taken out.
PROBLEM = "comment"
# A parser's exit status. Its watchdog's is 1.
REFUSED = 3


class Part(NamedTuple):
    name: str
    data: bytes
    problem: str = ""
