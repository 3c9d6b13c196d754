"""Reads a compiled kernel's code without the paths and comments, whose words depend on where the tests lie."""

import re


def instructions(kernel):
    if "amdgcn" in kernel.asm:
        return re.sub(r";.*|\.file\s.*", "", kernel.asm["amdgcn"])
    return re.sub(r"//.*|\.file\s.*", "", kernel.asm["ptx"])


def count_barriers(kernel):
    """For a kernel of one wave, LLVM deletes the barrier and leaves a comment."""
    text = kernel.asm.get("amdgcn") or instructions(kernel)
    return len(re.findall(r"\bbar(?:rier)?\.sync|\bs_barrier(?:_wait)?\s|; wave barrier", text))


def access_bytes(kernel, verb):
    """The sizes of one thread's accesses to global memory. `verb` is "load", which has copies too, or "store"."""
    text = instructions(kernel)
    if "amdgcn" in kernel.asm:
        sizes = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
        pattern = rf"\b(?:global|buffer)_{verb}_\w*?(byte|short|dword(?:x\d)?|[biu]\d+)(?:_\w+)?\s"
        return {sizes.get(name) or int(name[1:]) // 8 for name in re.findall(pattern, text)}
    accesses = re.findall(rf"\b{'ld' if verb == 'load' else 'st'}\.global\S*?(?:\.v(\d))?\.[a-z]+(\d+)\s", text)
    copies = re.findall(r"cp\.async\.c[ag]\S* [^,]+, [^,]+, (\w+)", text) if verb == "load" else []
    return {int(count or 1) * int(bits) // 8 for count, bits in accesses} | {int(size, 0) for size in copies}
