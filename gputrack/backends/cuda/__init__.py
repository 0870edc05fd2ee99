"""The CUDA back end: launch code for ``kernels/*.cu``, over a small runtime that CuPy provides."""
