"""The cache's folder, which holds compiled kernels, tuning results and the files of other programs."""
