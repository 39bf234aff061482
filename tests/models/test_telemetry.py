"""No library reports to its makers. Each test runs a fresh Python, with a home folder of its own."""

import os
import subprocess
import sys
from pathlib import Path

# Each program checks a library's switch before it uses the library, so a failure sends nothing.
IN_ORDER = """
import os, sys
import alloop
assert not {"onnxruntime", "huggingface_hub", "transformers", "ray"} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

import numpy, onnx.parser, onnxruntime
graph = onnx.parser.parse_model(
    '<ir_version: 9, opset_import: ["" : 20]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
)
session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
assert session.run(None, {"x": numpy.ones(1, "f4")})[0] == -1

from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY
from transformers.utils.hub import http_user_agent
from transformers.utils.import_utils import is_env_variable_true
assert http_user_agent().endswith("telemetry/off") and is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")

from ray._common.usage.usage_lib import usage_stats_enabled
assert not usage_stats_enabled()
"""

# ONNX Runtime is a stand-in here, since the real one would start its uploader.
IMPORTED_FIRST = """
import os, sys, types
from huggingface_hub import constants
assert not constants.HF_HUB_DISABLE_TELEMETRY
calls = []
sys.modules["onnxruntime"] = types.SimpleNamespace(disable_telemetry_events=lambda: calls.append(1))
import alloop
print(constants.HF_HUB_DISABLE_TELEMETRY, len(calls), os.environ["RAY_USAGE_STATS_ENABLED"])
"""


def run(program, **variables):
    """Nothing else is inherited: pytest's process has the switches, and ONNX Runtime is quiet under `CI`."""
    home = Path("home").absolute()
    home.mkdir(exist_ok=True)
    inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment = inherited | {"HOME": str(home), "HF_HUB_OFFLINE": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_alloop_switches_every_library_off_and_no_device_id_is_stored():
    run(IN_ORDER)
    assert [path for path in Path("home").rglob("*") if path.is_file()] == []


def test_libraries_that_a_program_imported_first_are_switched_off_too():
    assert run(IMPORTED_FIRST) == ["True", "1", "0"]


def test_a_users_own_choice_stands():
    chosen = {"ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0", "RAY_USAGE_STATS_ENABLED": "1"}
    assert run(IMPORTED_FIRST, **chosen) == ["False", "0", "1"]
