"""Why something has failed, and how much of that may be written to a file.

An exception's text can hold a token or a private path, and asv stores none of it. So a message has
two parts: its kind, such as the exception's type, and then the text, which is for the terminal.
"""

import re

_EXCEPTION = re.compile(
    r"^(?:Traceback \(most recent call last\):\n((?:[ \t].*\n)+)|  \| (?=[\w.]*ExceptionGroup: ))"
    r"(?:[\w.<>]+\.)?(\w+)(?::|$)",
    re.MULTILINE,
)
# Exception names that can be recognised without a traceback, and are no ordinary words.
_PLAIN_TYPE = re.compile(r"(?:[A-Z][A-Za-z]*)?(?:Error|Exception|Warning|Exit|Interrupt)(?=:|$)")
TIMED_OUT, NOT_BUILT = "timed out", "the commit did not build or install"
# Enough for a sentence and a few figures.
MAX_TEXT = 500


def from_traceback(output: str) -> str:
    """The type and text of the exception in a traceback, or "" if `output` has none."""
    if not (found := list(_EXCEPTION.finditer(output))):
        return ""
    # A message may quote another traceback, in which any word would pass for a type.
    outermost = [x for x in found if re.search(r"/asv(_runner|_paired)?/", x[1] or "")]
    last = outermost[-1] if outermost else found[0]
    return f"{last[2]}: {' '.join(output[last.end() :].split())[:MAX_TEXT]}".removesuffix(": ")


def from_process(text: str) -> str:
    """Summarise another process's error, which is a traceback unless it has died or hung."""
    return from_traceback(text) or text


def without_text(message: str) -> str:
    return message.partition(": ")[0]


def kind_of_last_line(line: str) -> str:
    """The kind of failure, from a note that has only the output's last line, perhaps private."""
    if found := _PLAIN_TYPE.match(line):
        return found[0]
    if line.startswith("asv: benchmark timed out"):
        return TIMED_OUT
    return line if line == NOT_BUILT else "an error of unknown type"


def without_output(report: str) -> str:
    """Keep our first line of a command's error, and drop the program's output below it."""
    first, _, output = report.partition("\n")
    if not output:
        return first
    kind = without_text(from_traceback(output))
    return f"{first.rstrip(':.')}{f': {kind}' * bool(kind)}. The terminal has the full text."
