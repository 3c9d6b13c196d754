"""The errors that compiling a kernel can raise, and how they show the user's source."""

from __future__ import annotations

import ast
import functools
import linecache
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

__all__ = [
    "CompilationError",
    "CompileTimeAssertionFailure",
    "LinkerError",
    "OutOfResources",
    "PTXASError",
    "TilewrightError",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Position(NamedTuple):
    """A place in a source file. Lines and columns count from 1, and columns count characters."""

    file: str
    line: int
    column: int
    #: How many characters to underline; 0 for the call that starts here.
    length: int = 0
    #: The line as it was compiled, if known. The file may have changed since.
    text: str = ""


class TilewrightError(Exception):
    """The base class of Tilewright's own errors."""


#: Its name in Triton.
TritonError = TilewrightError


class CompilationError(TilewrightError):
    """A kernel cannot be compiled.

    `stack` holds (file, line, column) for the line at fault, then for each call that led to it. A note is printed
    after "note: " unless it starts with that or with "help: ".
    """

    def __init__(self, message: str, stack: Iterable[Sequence[Any]] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.stack = [Position(*place) for place in stack]
        self.notes = list(notes)

    def __str__(self) -> str:
        return render(self.message, self.stack, self.notes)


class CompileTimeAssertionFailure(CompilationError):
    """A `static_assert` does not hold."""


class OutOfResources(TilewrightError):
    """A kernel needs `required` of the resource `name`, and the GPU has `limit`."""

    def __init__(
        self,
        required: int,
        limit: int,
        name: str,
        message: str | None = None,
        stack: Iterable[Sequence[Any]] = (),
        notes: Iterable[str] = (),
    ) -> None:
        super().__init__(required, limit, name)
        self.required = required
        self.limit = limit
        self.name = name
        self.message = message or f"out of {name}: the kernel needs {required}, but the limit is {limit}"
        self.stack = [Position(*place) for place in stack]
        self.notes = list(notes) or ["help: use smaller tiles or fewer stages"]

    def __str__(self) -> str:
        return render(self.message, self.stack, self.notes)


class PTXASError(TilewrightError):
    """NVIDIA's assembler is missing, or refused the compiled kernel."""


class LinkerError(TilewrightError):
    """The linker of AMD's code objects is missing."""


def hides_frames(function: _Function) -> _Function:
    """An error in a kernel leaves `function` with an empty traceback, since its message shows the user's lines."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (CompilationError, OutOfResources) as error:
            error.__traceback__ = None
            # A bare `raise` does not add this frame either.
            raise

    return cast(_Function, wrapper)


def render(message: str, stack: Sequence[Position], notes: Sequence[str], severity: str = "error") -> str:
    """Formats a diagnostic: the message at the user's line, the calls that led there, then the notes."""
    lines = list(_quote(stack[0], f"{severity}: {message}")) if stack else [message]
    for caller in dict.fromkeys(stack[1:]):
        lines += _quote(caller, "note: called from here")
    lines += (note if note.startswith(("note: ", "help: ")) else f"note: {note}" for note in notes)
    return "\n".join(lines)


def _quote(place: Position, text: str) -> Iterator[str]:
    yield f"{place.file}:{place.line}:{place.column}: {text}"
    line = (place.text or linecache.getline(place.file, place.line)).rstrip().replace("\f", " ")
    start = place.column - 1
    if 0 <= start < len(line):
        marked = line[start : start + (place.length or _call_length(line[start:]))]
        yield line
        yield _cover(line[:start], " ") + _cover(marked.replace("\t", " "), "^")


def _cover(text: str, mark: str) -> str:
    """Marks that take as much room on a terminal as `text`."""
    return "".join(c if c == "\t" else mark * _width(c) for c in text)


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _call_length(text: str) -> int:
    """The length of the call that `text` starts with, or 1."""
    for end, character in enumerate(text, 1):
        if character == ")":
            try:
                return end if isinstance(ast.parse(text[:end], mode="eval").body, ast.Call) else 1
            except SyntaxError:
                continue
    return 1
