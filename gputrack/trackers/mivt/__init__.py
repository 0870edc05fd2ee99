"""The algorithm of IVT and MIVT."""
