"""Which releases of the libraries are supported, and running a suite on other ones."""

from .support import allowed, check_versions

__all__ = ["allowed", "check_versions"]
