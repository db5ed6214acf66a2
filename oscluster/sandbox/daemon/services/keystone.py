"""Keystone, unpatched."""

from wsgiref.types import WSGIApplication

from ..patching import load_application


def start_service() -> WSGIApplication:
    """Start Keystone and return its WSGI application."""
    return load_application("keystone.wsgi.api")
