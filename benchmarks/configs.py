"""The configurations that each kernel is tried with. The tests read them too, so this needs no PyTorch."""


def for_rows(cols):
    block = 1 << (cols - 1).bit_length()
    return [dict(BLOCK=block, num_warps=w) for w in ((4, 8, 16) if cols <= 16384 else (32,))]


def tiles(*rows):
    return [dict(BM=m, BN=n, BK=k, num_warps=w, num_stages=s) for m, n, k, w, s in rows]


LARGE_TILES = tiles((128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 4), (256, 128, 64, 8, 3))
FP8_TILES = tiles((128, 256, 128, 8, 3), (128, 256, 128, 8, 4), (256, 128, 128, 8, 4), (128, 128, 128, 4, 4))
THIN_TILES = tiles((16, 64, 256, 4, 4), (16, 32, 256, 2, 5), (64, 64, 128, 4, 6))
MXFP4_TILES = tiles((128, 128, 128, 8, 3), (256, 128, 64, 8, 3), (128, 256, 128, 8, 3))
MXFP4_THIN_TILES = tiles((16, 64, 256, 4, 4), (16, 128, 256, 4, 3))
MOE_TILES = tiles((128, 256, 64, 8, 4), (128, 256, 64, 8, 3), (128, 128, 64, 8, 3), (64, 256, 64, 4, 4))

ADD = [dict(BLOCK=b) for b in (512, 1024, 4096)]
TRANSPOSE = [dict(BLOCK=b) for b in (64, 128)]
CUMSUM = [dict(num_warps=w) for w in (4, 8)]
SUM_RANK_ONE = [dict(BLOCK=b) for b in (1024, 2048)]
SUM_AXIS_ZERO = [dict(ROWS=32, COLS=c) for c in (32, 64)]
ATTENTION = [
    dict(BM=m, BN=n, num_warps=w, num_stages=s)
    for m, n, w, s in ((128, 128, 8, 3), (128, 128, 8, 2), (128, 64, 8, 3), (64, 64, 4, 3))
]
PAGED_DECODE = [
    dict(BM=16, BN=n, num_warps=w, num_stages=s) for n, w, s in ((64, 4, 3), (64, 4, 5), (128, 4, 3), (32, 2, 4))
]
