"""Fitting the localizability boundary to drives whose poses are known."""
