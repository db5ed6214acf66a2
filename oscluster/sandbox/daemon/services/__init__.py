"""One module per service. Its `start_service()` starts the backend in-process and returns the WSGI application."""
