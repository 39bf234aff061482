"""Switches off the usage reports that libraries send to their makers. Importing alloop runs `switch_off`."""

import os
import sys

ONNX_RUNTIME = "ORT_DISABLE_TELEMETRY"
HUGGING_FACE = "HF_HUB_DISABLE_TELEMETRY"

# Most libraries read these once, when they are imported. Child processes inherit them.
SWITCHES = {
    ONNX_RUNTIME: "1",  # stops its uploader, and its storing of a device id
    HUGGING_FACE: "1",  # covers huggingface_hub, hf_xet and transformers
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # stops transformers asking a public service to convert weights
    "RAY_USAGE_STATS_ENABLED": "0",
}


def switch_off() -> None:
    """Set each variable that the user has not set, and tell the libraries that are already imported."""
    for name, off in SWITCHES.items():
        if not os.environ.get(name):
            os.environ[name] = off
    if (constants := sys.modules.get("huggingface_hub.constants")) and _is_off(HUGGING_FACE):
        setattr(constants, HUGGING_FACE, True)
    # Once ONNX Runtime has started, this stops further events, but it has stored its device id.
    if (runtime := sys.modules.get("onnxruntime")) and _is_off(ONNX_RUNTIME):
        runtime.disable_telemetry_events()


def _is_off(name: str) -> bool:
    return os.environ[name].lower() in ("1", "true", "yes", "on")
