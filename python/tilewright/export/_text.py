"""Users' names and values, as parts of a C program."""

from __future__ import annotations

import re

#: The lower-case words of C and C++ that Python allows as names, and the macros of their usual headers.
_RESERVED = re.compile(
    "align(as|of)|and_eq|asm|auto|bitand|bitor|bool|case|catch|char(8_t|16_t|32_t)?|co_(await|return|yield)|compl|"
    "complex|concept|const(eval|expr|init|_cast)?|decltype|default|delete|do|double|dynamic_cast|enum|errno|explicit|"
    "export|extern|false|float|friend|goto|inline|u?int(\\d+_t)?|linux|long|mutable|namespace|new|noexcept|not_eq|NULL|"
    "nullptr|operator|or_eq|private|protected|public|register|reinterpret_cast|requires|restrict|short|signed|size_t|"
    "sizeof|static(_assert|_cast)?|std(in|out|err)|struct|switch|template|this|thread_local|throw|true|"
    "type(def|id|name|of)|union|unix|unsigned|using|virtual|void|volatile|wchar_t|xor(_eq)?"
)


def identifier(name: str) -> str:
    """`name`, with `_` after a reserved word, and the code of each character that is not ASCII's."""
    plain = re.sub(r"[^A-Za-z0-9_]", lambda found: f"_u{ord(found[0]):04x}", name)
    return plain + "_" * bool(_RESERVED.fullmatch(plain))


def string(text: str) -> str:
    """A literal. `?` could start a trigraph."""
    escaped = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(escaped)}"'
