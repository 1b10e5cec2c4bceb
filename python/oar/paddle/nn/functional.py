"""Importable and empty: Oar has no dynamic graphs."""

from oar.paddle._missing import missing_names

__getattr__ = missing_names(__name__)
