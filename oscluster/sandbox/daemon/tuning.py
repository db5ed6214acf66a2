"""Patches that let a service run in one process, on SQLite, with no message broker."""

import contextlib
import queue
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .layout import INTERNAL_HEADER
from .patching import wrap_method

QUERY_CACHE_SIZE = 5000


def flag_internal_requests() -> None:
    """Add `INTERNAL_HEADER` to outgoing requests, which may carry a user's token, for the middleware to detect."""
    import requests

    @wrap_method(requests.Session, "send")
    def send(original: Any, session: Any, request: Any, **options: Any) -> Any:
        request.headers[INTERNAL_HEADER] = "yes"
        return original(session, request, **options)


def disable_message_polling() -> None:
    """Wake listeners on delivery. The in-memory transport polls every 50 ms, which adds latency and idle CPU load."""
    from oslo_messaging._drivers import base, impl_fake

    wakeup_queues: defaultdict[str, list[tuple[str | None, queue.SimpleQueue[None]]]] = defaultdict(list)

    @wrap_method(impl_fake.FakeListener, "__init__")
    def init_listener(original: Any, listener: Any, *args: Any, **kwargs: Any) -> None:
        original(listener, *args, **kwargs)
        listener.wakeup_queue = queue.SimpleQueue()
        for target in listener._targets:
            wakeup_queues[target.topic].append((target.server, listener.wakeup_queue))

    @wrap_method(impl_fake.FakeExchange, "deliver_message")
    def deliver_message(original: Any, exchange: Any, topic: str, *args: Any, **kwargs: Any) -> None:
        original(exchange, topic, *args, **kwargs)
        for server, wakeup_queue in wakeup_queues[topic]:
            if kwargs.get("fanout") or kwargs.get("server") == server:
                wakeup_queue.put(None)

    def poll(listener: Any, timeout: float | None = None) -> Any:
        for target in listener._targets:
            exchange = listener._exchange_manager.get_exchange(target.exchange)
            context, message, replies, requeue = exchange.poll(target, listener._pool)
            if message is not None:
                return impl_fake.FakeIncomingMessage(context, message, replies, requeue)
        with contextlib.suppress(queue.Empty):
            listener.wakeup_queue.get(timeout=timeout or 5)
        return None

    impl_fake.FakeListener.poll = base.batch_poll_helper(poll)


def pool_database_connections() -> None:
    """Pool SQLite connections. oslo.db reconnects per transaction, which discards the schema and statement caches."""
    import sqlalchemy

    @wrap_method(sqlalchemy, "create_engine")
    def create_engine(original: Any, *args: Any, **options: Any) -> Any:
        pool_options = {"poolclass": sqlalchemy.QueuePool, "pool_size": 20, "max_overflow": -1, "pool_use_lifo": True}
        cache_options = {"query_cache_size": QUERY_CACHE_SIZE, "connect_args": {"cached_statements": QUERY_CACHE_SIZE}}
        return original(*args, **options | pool_options | cache_options)


def cache_policy_rules() -> None:
    """Load the policy rules once, instead of checking the policy file on each authorization."""
    from oslo_policy import policy

    @wrap_method(policy.Enforcer, "load_rules")
    def load_rules(original: Any, enforcer: Any, force_reload: bool = False) -> None:
        if (
            force_reload
            or not enforcer.rules
            or getattr(enforcer, "loaded_rule_count", None) != len(enforcer.registered_rules)
        ):
            original(enforcer, force_reload)
            enforcer.loaded_rule_count = len(enforcer.registered_rules)


def serialize_writers(service: str) -> None:
    """Serialize write transactions: SQLite fails a read-to-write upgrade immediately if another writer is active."""
    import sqlalchemy
    from oslo_db.sqlalchemy import enginefacade

    lock, thread_state = threading.RLock(), threading.local()

    def begin_immediate(_connection: Any, _cursor: Any, statement: str, parameters: Any, *_: Any) -> tuple[str, Any]:
        is_beginning_write = statement == "BEGIN" and getattr(thread_state, "is_beginning_write", False)
        return "BEGIN IMMEDIATE" if is_beginning_write else statement, parameters

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", begin_immediate, retval=True)

    @wrap_method(enginefacade._TransactionContextManager, "_transaction_scope")
    @contextlib.contextmanager
    def enter_transaction_scope(original: Any, manager: Any, context: Any) -> Iterator[Any]:
        is_writer = manager._mode is enginefacade._WRITER
        if is_writer and service in ("nova", "heat"):  # A nested independent writer would deadlock.
            manager = manager._clone(independent=False)
        with lock if is_writer else contextlib.nullcontext(), original(manager, context) as session:
            if is_writer and service in ("nova", "cinder", "heat") and not manager._connection:
                thread_state.is_beginning_write = True
                try:
                    session.connection()
                finally:
                    thread_state.is_beginning_write = False
            yield session
