"""Glance, unpatched."""

from wsgiref.types import WSGIApplication

from ..patching import load_application


def start_service() -> WSGIApplication:
    """Start Glance and return its WSGI application."""
    return load_application("glance.wsgi.api")
