"""Which optimisations a launch reached."""

REMARKS = {
    "TMA loads": "TMA makes this load",
    "TMA stores": "TMA makes this store",
    "TDM loads": "TDM makes this load",
    "TDM stores": "TDM makes this store",
    "one-warp producer": "one more warp makes",
    "four-warp producer": "four more warps make",
    "persistence": "the kernel is persistent",
    "multicast": "two neighbouring programs",
    "overlap": "runs against the second",
    "thin swap": "transposed: it has too few rows",
    "swap for registers": "transposed: its right operand",
    "operand parts": "this product runs in",
    "interleaving": "takes K in another order",
    "decoded operands": "operands are decoded",
    "scaled instruction": "applies this product's scales",
    "roles abandoned": "the kernel is not split into roles:",
}


def reached(compiled):
    """The fallbacks that the launch took, and what was done to the kernel that then ran."""
    found = set()
    while compiled.fallbacks:
        ((name, compiled),) = compiled.fallbacks.items()
        found.add(f"fallback from {name}")
    found |= {name for name, text in REMARKS.items() if any(text in remark.message for remark in compiled.remarks)}
    marks = {
        "pointer-boxes": '"pointer-boxes"' in compiled.recipe,
        "offsets": '"offsets"' in compiled.recipe,
        "built maps": "tensormap.replace" in compiled.asm.get("ptx", ""),
        "sending": "st.async" in compiled.asm.get("ptx", ""),
        "prefetching": "prefetch.global" in compiled.asm.get("ptx", ""),
        "serialised wgmma": "serialized" in compiled.assembler_log,
    }
    return found | {name for name, is_there in marks.items() if is_there}
