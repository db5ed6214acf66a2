"""Heat's API and engine."""

from wsgiref.types import WSGIApplication

from ..patching import load_application, use_threading_backend
from ..tuning import disable_message_polling


def start_service() -> WSGIApplication:
    """Start Heat and return its WSGI application."""
    use_threading_backend()
    application = load_application("heat.wsgi.api")
    from heat.engine import service

    disable_message_polling()
    service.EngineService("heat", "engine").start()
    return application
