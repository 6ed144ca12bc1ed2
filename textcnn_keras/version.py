"""The release. Both pyproject.toml files read it from here."""

VERSION = "0.2.0"
