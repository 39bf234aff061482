"""Reads what a sentence-transformers model declares about turning a text into a vector."""

import json
from pathlib import PurePosixPath
from typing import Any

from torch import nn

from alloop.errors import AlloopError
from alloop.models.encoders.folders import remembered_checksum
from alloop.models.encoders.hub import Pretrained, unusable
from alloop.models.encoders.readout import PLAIN, Layer, Readout
from alloop.wording import gist

MODULES = "modules.json"
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_POOLING_FLAGS = {  # the older form of the setting, in the order in which several poolings are concatenated
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_LOADING_OPTIONS = (
    *("model_args", "tokenizer_args", "config_args"),
    *("model_kwargs", "processor_kwargs", "config_kwargs", "processing_kwargs"),
)
_HARMLESS_OPTIONS = {"trust_remote_code", "dtype", "torch_dtype", "attn_implementation", "padding_side"}
_LAST_STATES = {"method": "forward", "method_output_name": "last_hidden_state"}
_VECTOR = "sentence_embedding"


def declared_readout(pretrained: Pretrained, *, tokens_only: bool = False) -> Readout:
    """Return the readout that a model declares. With `tokens_only`, omit what affects only pooled vectors."""
    try:
        if (modules := _read(pretrained, MODULES)) is None:
            return PLAIN if tokens_only else _by_architecture(pretrained)
        if tokens_only:
            return Readout(lower_case=bool(_transformer_settings(pretrained).get("do_lower_case")))
        return _readout(pretrained, modules)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        reason = f"its sentence-transformers settings are not valid ({type(error).__name__}: {gist(error)})"
        raise unusable(pretrained.name, reason) from None


def _by_architecture(pretrained: Pretrained) -> Readout:
    """Return the readout of a model that declares none. DPR's vector is its first token's state."""
    config = _read(pretrained, "config.json")
    if config.get("model_type") != "dpr":
        return PLAIN
    if config.get("projection_dim"):
        raise _unsupported(pretrained, "DPR's `projection_dim`")
    return Readout(pooling=("cls",))


def _readout(pretrained: Pretrained, modules: list[dict[str, str]]) -> Readout:
    model = _read(pretrained, "config_sentence_transformers.json") or {}
    if model.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        return PLAIN  # such as a reranker, which has no sentence vector
    steps = [(_kind(pretrained, module["type"]), PurePosixPath(module["path"])) for module in modules]
    steps = [(kind, folder) for kind, folder in steps if kind != "Dropout"]
    kinds = [kind for kind, _ in steps]
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "LayerNorm", "Normalize"}:
        raise _unsupported(pretrained, f"the modules {', '.join(kinds)}")
    if steps[0][1].parts or any(folder.is_absolute() or ".." in folder.parts for _, folder in steps):
        raise unusable(
            pretrained.name,
            f"{MODULES} does not have the transformer in the model's own folder, and the rest within it",
            "Save it again with sentence-transformers",
        )
    while steps[-1][0] == "Normalize":  # vectors are normalised afterwards anyway
        steps.pop()

    transformer = _transformer_settings(pretrained)
    if transformer.get("modality_config", {"text": _LAST_STATES}) != {"text": _LAST_STATES}:
        raise _unsupported(pretrained, "a chat template, or other inputs or outputs than text and its states")
    options = {key for name in _LOADING_OPTIONS for key in transformer.get(name) or {}}
    if unsupported := options - _HARMLESS_OPTIONS:
        raise _unsupported(pretrained, f"the option `{min(unsupported)}`")
    pooling = _required(pretrained, steps[1][1] / "config.json")
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
    named = pooling.get("pooling_mode", flagged)
    modes: list[Any] = [named] if isinstance(named, str) else named
    default_prompt = model.get("default_prompt_name")
    prompt = (model["prompts"][default_prompt] or "") if default_prompt else ""
    return Readout(
        prompt=prompt,
        lower_case=bool(transformer.get("do_lower_case")),
        longest=transformer.get("max_seq_length"),
        pooling=tuple(modes) or ("mean",),
        pools_prompt=not prompt or pooling.get("include_prompt", True),
        layers=tuple(_layer(pretrained, kind, folder) for kind, folder in steps[2:]),
        dimensions=model.get("truncate_dim"),
    )


def _kind(pretrained: Pretrained, module: str) -> str:
    if not module.startswith("sentence_transformers."):
        raise _unsupported(pretrained, f"the module {module}, which is custom code")
    return module.rpartition(".")[2]


def _transformer_settings(pretrained: Pretrained) -> dict[str, Any]:
    found = (_read(pretrained, f"sentence_{family}_config.json") for family in _FAMILIES)
    return next(filter(None, found), {})


def _layer(pretrained: Pretrained, kind: str, folder: PurePosixPath) -> Layer:
    if kind == "Normalize":
        return Layer(kind="Normalize")
    config = _required(pretrained, folder / "config.json")
    for name in (str(folder / "model.safetensors"), str(folder / "pytorch_model.bin")):
        if path := pretrained.file(name):
            break
    else:
        raise unusable(pretrained.name, f"it declares a layer in {folder}, and has no weights there")
    if kind == "LayerNorm":
        return Layer(kind="LayerNorm", weights=name, checksum=remembered_checksum(path))
    if {config.get(end) or _VECTOR for end in ("module_input_name", "module_output_name")} != {_VECTOR}:
        raise _unsupported(pretrained, "a dense layer on something other than the pooled vector")
    function = config.get("activation_function", "torch.nn.Tanh")
    activation = function.rpartition(".")[2]
    if not function.startswith("torch.") or activation not in ("Identity", *nn.modules.activation.__all__):
        raise _unsupported(pretrained, f"the activation {function}")
    return Layer(
        kind="Dense",
        weights=name,
        checksum=remembered_checksum(path),
        activation=activation,
        residual=config.get("use_residual", False),
    )


def _read(pretrained: Pretrained, name: str) -> Any:
    path = pretrained.file(name)
    try:
        return json.loads(path.read_bytes()) if path else None
    except ValueError as error:
        raise unusable(pretrained.name, f"its {name} could not be loaded ({gist(error)})") from None


def _required(pretrained: Pretrained, name: PurePosixPath) -> Any:
    if (found := _read(pretrained, str(name))) is None:
        raise unusable(pretrained.name, f"its {MODULES} needs {name}, which is missing")
    return found


def _unsupported(pretrained: Pretrained, what: str) -> AlloopError:
    return unusable(
        pretrained.name,
        f"it declares {what}, which alloop cannot apply",
        "Choose a model that pools a transformer's last layer",
    )
