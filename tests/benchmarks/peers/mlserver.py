"""MLServer, in an environment of its own, set up to be as fast as it can."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.benchmarks.samples import check
from tests.benchmarks.servers import Server
from tests.serving import free_port

VERSION = "1.7.1"
GRPC_WAYS = ("raw", "typed")

_REQUIREMENTS = (
    f"mlserver=={VERSION}",
    f"mlserver-sklearn=={VERSION}",
    "uvloop==0.21.0",
    "httptools",  # optional for MLServer, and faster than the parser that it comes with
    f"scikit-learn=={version('scikit-learn')}",  # it loads the models that are saved here
)
_GRPC_CALLER = Path(__file__).with_name("grpc_caller.py")


class MLServer(Server):
    """Serves the scalers in `folder`/models/*/model.joblib."""

    def __init__(self, folder):
        self._folder, self._programs = folder, _environment() / "bin"
        ports = set()
        while len(ports) < 3:
            ports.add(free_port())
        http_port, self._grpc_port, metrics_port = ports
        settings = {
            "host": "127.0.0.1",
            "http_port": http_port,
            "grpc_port": self._grpc_port,
            "metrics_port": metrics_port,
            "grpc_max_message_length": 2**31 - 1,
            "debug": False,
            "gzip_enabled": False,
            "parallel_workers": 0,
            "tracing_server": None,
        }
        (folder / "models" / "settings.json").write_text(json.dumps(settings))
        for model in folder.glob("models/*/model.joblib"):
            model_settings = {
                "name": model.parent.name,
                "implementation": "mlserver_sklearn.SKLearnModel",
                "parameters": {"uri": str(model), "extra": {"predict_fn": "transform"}},
            }
            model.with_name("model-settings.json").write_text(json.dumps(model_settings))
        command = [self._programs / "mlserver", "start", folder / "models"]
        super().__init__(command, http_port, f"/v2/models/{model.parent.name}/ready", folder)

    def infer(self, model, values):
        tensor = {"name": "data", "datatype": "FP64", "shape": values.shape, "data": values.ravel()}
        return self.json(f"/v2/models/{model}/infer", {"inputs": [tensor]})

    @contextmanager
    def grpc(self, model, way, values, expected):
        """Yields a function that times one call. The first call is made and checked here."""
        source, output = self._folder / f"{way}-input.npy", self._folder / f"{way}-output.npy"
        np.save(source, values)
        command = [self._programs / "python", "-I", _GRPC_CALLER, str(self._grpc_port)]
        command += [model, way, source, output]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self._folder, **pipes) as caller:

            def measure():
                print(file=caller.stdin, flush=True)
                seconds = caller.stdout.readline()
                assert seconds, "The gRPC call failed."
                return float(seconds)

            try:
                measure()
                check(f"MLServer's gRPC, {way}", np.load(output), expected)
                source.unlink()
                output.unlink()
                yield measure
            finally:
                caller.kill()


def values_of(answer):
    tensor = answer["outputs"][0]
    return np.reshape(tensor["data"], tensor["shape"])


def _environment():
    """Made on first use, and again when the requirements change."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "zscale-benchmarks" / "mlserver"
    receipt, wanted = folder / "requirements.txt", "\n".join(_REQUIREMENTS)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing MLServer in {folder}", file=sys.stderr)
        uv = ["uv", "--quiet", "--no-config"]
        subprocess.check_call([*uv, "venv", "--clear", "--python", sys.executable, folder])
        subprocess.check_call([*uv, "pip", "install", "--python", folder, *_REQUIREMENTS])
        receipt.write_text(wanted)
    return folder
