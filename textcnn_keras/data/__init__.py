"""Labelled texts: reading, checking, splitting and writing them."""
