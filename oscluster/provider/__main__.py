import sys
from importlib import import_module

lazy from oscluster.provider.server import serve_provider

# Every preview waits for this process to start. Import the protobuf modules without the rest of the SDK: half the time.
sys.set_lazy_imports_filter(lambda importer, *_: importer in ("pulumi", "pulumi.runtime"))
sys.set_lazy_imports("all")
import_module("pulumi.runtime.proto")
sys.set_lazy_imports("normal")
sys.set_lazy_imports_filter(None)

serve_provider()
