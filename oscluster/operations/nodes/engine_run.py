"""The one `pulumi up` of a roll. It declares each new server only when `build_node` asks for it."""

import json
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from threading import Lock, Thread
from typing import Any

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.checkpoints import RESUME_HINT
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.stack.roll_request import ROLL_VARIABLE, STOPPED_MESSAGE, BuildResponse, BuiltNode, RollRequest


class EngineRun:
    """It starts on first use, so that a roll whose first `drain` fails changes nothing. It is thread-safe."""

    def __init__(self, cli: PulumiCli, request: RollRequest) -> None:
        self._cli, self._request, self._lock = cli, request, Lock()
        self._connection: Future[Connection] = Future()
        self._exit: Future[Diagnostic | None] = Future()
        """Resolves when Pulumi has exited, to its error if it failed."""
        self._responses: defaultdict[str, Future[BuiltNode | None]] = defaultdict(Future)
        self._was_cut_short = False
        self.is_started = False

    def start_engine(self) -> None:
        with self._lock:
            if not self.is_started:
                self.is_started = True
                listener = Listener(family="AF_UNIX")
                Thread(target=self._read_responses, args=[listener], daemon=True).start()
                Thread(target=self._run_process, args=[listener], daemon=True).start()

    def check_running(self) -> None:
        """Raise if Pulumi has failed, so that no node is drained for a replacement that cannot start."""
        if self._exit.done() and (error := self._exit.result()):
            raise OsclusterError(error)

    def build_node(self, node: str) -> BuiltNode | None:
        """Let the engine create the server of `node`, if it is to get one, and wait until it is active."""
        self.start_engine()
        with self._lock:
            response = self._responses[node]
        self._send_message(node)
        self._wait_unless_exited(response)
        if response.done():
            return response.result()
        hint = "The project's `__main__.py` must plan with `oscluster.engine.program.prepare`."
        raise OsclusterError(
            self._exit.result() or Diagnostic(f"`pulumi up` did not replace the server of {node}", hint)
        )

    def wait_for_exit(self) -> bool:
        """Let the engine complete the steps that it has started. Return whether it has saved the stack outputs."""
        self._send_message(None)
        if error := self._exit.result():
            raise OsclusterError(error)
        return not self._was_cut_short

    def _wait_unless_exited(self, future: Future[Any]) -> None:
        wait([future, self._exit], return_when=FIRST_COMPLETED)

    def _send_message(self, node: str | None) -> None:
        self._wait_unless_exited(self._connection)
        if self._connection.done():
            with self._lock, suppress(OSError):
                self._connection.result().send_bytes(json.dumps(node).encode())

    def _read_responses(self, listener: Listener) -> None:
        with suppress(EOFError, OSError), listener.accept() as connection:
            connection.send_bytes(json.dumps(self._request).encode())
            self._connection.set_result(connection)
            while True:
                response: BuildResponse = json.loads(connection.recv_bytes())
                with self._lock:
                    self._responses[response["node"]].set_result(response["result"])

    def _run_process(self, listener: Listener) -> None:
        try:
            with listener:
                self._exit.set_result(self._run_pulumi(str(listener.address)))
        except Exception as error:
            self._exit.set_exception(error)

    def _run_pulumi(self, socket_path: str) -> Diagnostic | None:
        # With a pipe or a shared process group, killing this process would also kill Pulumi during a step.
        with tempfile.TemporaryFile("w+", errors="replace") as log_file:
            exit_code = subprocess.call(
                self._cli.build_command("up", "--yes", "--skip-preview", "--suppress-outputs", "--suppress-progress"),
                cwd=self._cli.root,
                env=self._cli.build_environment({ROLL_VARIABLE: socket_path}),
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
            log_file.seek(0)
            output = log_file.read().rpartition("Diagnostics:")[2].strip().expandtabs(4)
        self._was_cut_short = STOPPED_MESSAGE in output
        if not exit_code or self._was_cut_short:
            return None
        return Diagnostic("`pulumi up` failed", f"{output}\n{RESUME_HINT}")
