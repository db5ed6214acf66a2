"""Placement, unpatched."""

from wsgiref.types import WSGIApplication

from ..patching import load_application


def start_service() -> WSGIApplication:
    """Start Placement and return its WSGI application."""
    return load_application("placement.wsgi.api")
