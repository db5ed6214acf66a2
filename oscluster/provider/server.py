"""The gRPC server. Its resource types, the guard and `PortRetention`, exist only in the state."""
# ruff: noqa: N802

import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import cast

import grpc
import psutil
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import proto

from oscluster.plugin import PLUGIN_VERSION
from oscluster.provider.command import PulumiCommand
from oscluster.provider.config import GuardConfig
from oscluster.provider.port_retention import PortRetentionHandler
from oscluster.state.adoption import PORT_RETENTION
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.errors import OsclusterError
lazy from oscluster.provider.checks import check_destroy, check_identity, export_state
lazy from oscluster.stack.drift import fetch_refresh_baseline
lazy from oscluster.state.refresh_baseline import serialize_baseline

_POLL_SECONDS = 1


class GuardProvider(proto.ResourceProviderServicer):
    def __init__(self, command_line: Sequence[str]) -> None:
        self._command = PulumiCommand(command_line)
        self._is_declared_by_program = False
        self._config: GuardConfig
        self._cloud: OpenStackClient | None = None
        self._retention = PortRetentionHandler(lambda: self._cloud or check_identity(self._config))

    def GetPluginInfo(self, request: Empty, context: grpc.ServicerContext) -> proto.PluginInfo:
        return proto.PluginInfo(version=PLUGIN_VERSION)

    def CheckConfig(self, request: proto.CheckRequest, context: grpc.ServicerContext) -> proto.CheckResponse:
        # The engine skips this call for a provider that it loads from the state.
        self._is_declared_by_program = True
        return proto.CheckResponse(inputs=request.news)

    def Configure(self, request: proto.ConfigureRequest, context: grpc.ServicerContext) -> proto.ConfigureResponse:
        inputs = MessageToDict(request.args)
        if isinstance(inputs["settings"], dict):
            inputs["settings"] = inputs["settings"]["value"]  # the envelope of a secret
        config = self._config = cast("GuardConfig", inputs)
        try:
            if self._command.is_destroy:
                check_destroy(config, request.urn, is_partial=self._command.has_resource_filter)
            elif not self._is_declared_by_program:  # otherwise the program has checked the identity
                self._cloud = check_identity(config)
        except OsclusterError as error:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"\noscluster has changed nothing:\n{error}")
        return proto.ConfigureResponse(acceptSecrets=True)

    def Check(self, request: proto.CheckRequest, context: grpc.ServicerContext) -> proto.CheckResponse:
        return proto.CheckResponse(inputs=request.news)

    def Diff(self, request: proto.DiffRequest, context: grpc.ServicerContext) -> proto.DiffResponse:
        if request.type == PORT_RETENTION:
            return self._retention.diff_resource(request)
        # An update deletes the refresh baseline.
        changes = proto.DiffResponse.DIFF_SOME if request.olds.fields else proto.DiffResponse.DIFF_NONE
        return proto.DiffResponse(changes=changes)

    def Update(self, request: proto.UpdateRequest, context: grpc.ServicerContext) -> proto.UpdateResponse:
        return proto.UpdateResponse(properties=request.news)

    def Create(self, request: proto.CreateRequest, context: grpc.ServicerContext) -> proto.CreateResponse:
        if request.type == PORT_RETENTION:
            return self._retention.create_resource(request)
        return proto.CreateResponse(id="guard")

    def Read(self, request: proto.ReadRequest, context: grpc.ServicerContext) -> proto.ReadResponse:
        """Save the refresh baseline. The engine writes the state only after its last read."""
        response = proto.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)
        if request.type == PORT_RETENTION:
            return response
        # A service that is down must not block the refresh of the others.
        with suppress(OsclusterError):
            cloud = self._cloud or check_identity(self._config)
            baseline = fetch_refresh_baseline(cloud, export_state(self._config, request.urn))
            response.properties.Clear()
            response.properties.update(serialize_baseline(baseline))
        return response

    def Delete(self, request: proto.DeleteRequest, context: grpc.ServicerContext) -> Empty:
        if request.type == PORT_RETENTION:
            self._retention.delete_resource(request)
        return Empty()

    def Cancel(self, request: Empty, context: grpc.ServicerContext) -> Empty:
        return Empty()


def serve_provider() -> None:
    """Serve until the engine terminates this process or exits."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    engine_pid = os.getppid()
    server = grpc.server(ThreadPoolExecutor())
    provider = GuardProvider(psutil.Process(engine_pid).cmdline())
    proto.add_ResourceProviderServicer_to_server(provider, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    while os.getppid() == engine_pid:
        server.wait_for_termination(_POLL_SECONDS)
