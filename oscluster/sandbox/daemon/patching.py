"""Helpers for monkey-patching the OpenStack services."""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


def wrap_method(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` with the decorated function, which receives the original as its first argument."""

    def apply_wrapper(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))

    return apply_wrapper


def do_nothing(*_args: Any, **_kwargs: Any) -> None:
    """Accept any arguments and return None."""


def load_application(module: str) -> WSGIApplication:
    """Import the WSGI `module`. This loads the service's configuration, so call it before other service imports."""
    application: WSGIApplication = importlib.import_module(module).application
    return application


def reconcile_after_writes(application: WSGIApplication, reconcile: Callable[[], None]) -> WSGIApplication:
    """Call `reconcile` after each non-GET request, so that no client waits for a polling interval."""

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            return application(environ, start_response)
        finally:
            if environ["REQUEST_METHOD"] != "GET":
                reconcile()

    return handle_request


def use_threading_backend() -> None:
    """Select oslo.service's threading backend instead of eventlet."""
    from oslo_service import backend

    backend.init_backend(backend.BackendType.THREADING)
