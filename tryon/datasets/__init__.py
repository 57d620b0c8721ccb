"""Data sets on disk: catalogues of photos, triplets made from them, and tables of tensors."""
