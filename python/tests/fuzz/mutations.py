"""What the fuzzers share: changes to a text's tokens and lines, and the compiler without its assembler."""

import collections
import hashlib
import re
from pathlib import Path

from tilewright import _C

ROOT = Path(__file__).parents[3]
NUMBERS = [0, 1, 2, 3, 4, 7, 8, 16, 31, 32, 33, 64, 128, 255, 1024, 65536, -1]
NUMBERS += [2**20 + 1, 2**30, 2**31 - 1, 2**31, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63), 2**64, 10**30]
#: Enough to overflow the stack of a parser that recurses without a limit.
DEEP = 200_000

_TOKEN = re.compile(r"\s+|\d+|(?<=\d)x|[%#$^@][\w]+|[A-Za-z_]\w*|.", re.DOTALL)
_WEIGHTS = {"number": 6, "type": 4, "word": 1, "mark": 0.01}


def choose(rng, texts):
    """Like `rng.choice`, but a new text in the corpus changes the choice of few seeds."""
    salt = rng.randbytes(8)
    return min(texts, key=lambda text: hashlib.blake2s(text.encode(), salt=salt).digest())


def _kind(token):
    if token.isdigit():
        return "number"
    if token == "x":
        return "mark"
    if re.fullmatch(r"(?:[isub]|b?f)\d+|f8E\w+|index|pred", token):
        return "type"
    return "word" if token[0].isalpha() else token[0] if len(token) > 1 else "mark"


class Mutator:
    """Changes texts, with parts of the texts in `corpus`."""

    def __init__(self, corpus, extra=()):
        self.lines = [line for text in corpus for line in text.splitlines(keepends=True)]
        self.tokens = collections.defaultdict(list)
        for token in sorted({token for text in corpus for token in _TOKEN.findall(text) if token.strip()} | {*extra}):
            self.tokens[_kind(token)].append(token)

    def mutate(self, rng, text):
        for _ in range(rng.choice([1, 1, 1, 1, 2])):
            if text.strip():
                text = rng.choices([self._change_token, self._change_line], [4, 1])[0](rng, text)
        return text

    def _change_token(self, rng, text):
        tokens = _TOKEN.findall(text)
        places = [i for i, token in enumerate(tokens) if token.strip()]
        choice = rng.random()
        # Most changes keep the syntax, so as to reach what lies behind it.
        if choice < 0.85:
            i = rng.choices(places, [_WEIGHTS.get(_kind(tokens[i]), 2) for i in places])[0]
            old, kind = tokens[i], _kind(tokens[i])
            nearby = [token for token in tokens[max(i - 150, 0) : i + 1] if _kind(token) == kind]
            new = rng.choice(nearby if kind == "%" or rng.random() < 0.3 else self.tokens[kind] or nearby)
            if kind == "number" and rng.random() < 0.7:
                new = str(rng.choice(NUMBERS))
            if kind in ("number", "type") and choice < 0.6:
                return "".join(new if token == old else token for token in tokens)
            tokens[i] = new
            return "".join(tokens)
        i = rng.choice(places)
        if choice < 0.98:
            other = rng.choice(self.tokens[rng.choice(sorted(kind for kind, some in self.tokens.items() if some))])
            tokens[i] = rng.choice(["", other, other + tokens[i], tokens[i] * 2, "é", "\\00"])
        elif choice < 0.99 or len(text) > DEEP:
            del tokens[i:]
        else:
            i = rng.choice([i for i in places if tokens[i] in "([{<-!"] or places)
            tokens[i] = "".join(tokens[max(i - rng.randrange(2), 0) : i + 1])[:8] * DEEP
        return "".join(tokens)

    def _change_line(self, rng, text):
        lines = text.splitlines(keepends=True)
        i, j = rng.randrange(len(lines)), rng.randrange(len(lines))
        match rng.randrange(4):
            case 0:
                del lines[i]
            case 1:
                lines.insert(j, lines.pop(i))
            case 2:
                lines.insert(j, lines[i])
            case 3:
                lines.insert(j, rng.choice(self.lines))
        return "".join(lines)


def compile_ir(text, num_warps=4, target="sm_90a"):
    flags = dict.fromkeys(["fuse_multiply_add", "flush_subnormals", "cooperative", "dependent"], False)
    flags |= {"wide_addresses": False, "checks_hints": False}
    tools = {"ptxas": "", "ptxas_arguments": [], "libdevice": "", "libraries": []}
    return _C.compile(text, target=target, num_warps=num_warps, num_stages=3, max_registers=0, **flags, **tools)


def launch(loaded, grid, values):
    _C.simulate("kernel", loaded, grid, values, {}, True, True)
