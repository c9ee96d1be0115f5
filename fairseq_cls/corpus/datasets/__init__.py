"""Readers of the papers' public datasets. Each gives records by the name of their split."""
