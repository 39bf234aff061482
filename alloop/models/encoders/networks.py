"""Loads the part of a checkpoint that reads text, and refuses a checkpoint with missing weights."""

from collections.abc import Callable
from typing import Any

import torch

from alloop.models.encoders.hub import Pretrained, unusable
from alloop.wording import count, gist

PROBE_TOKENS = 8


def load_encoder(pretrained: Pretrained) -> Any:
    """Load a network whose `last_hidden_state` has a state for each token."""
    network = _load_encoder(pretrained, lambda encoder: encoder)
    tokens = torch.arange(PROBE_TOKENS)[None]
    try:
        with torch.no_grad():
            _ = network(input_ids=tokens, attention_mask=torch.ones_like(tokens)).last_hidden_state[0, -1]
    except Exception as error:  # models for images or sound each fail in a different way
        reason = f"a {type(network).__name__} gives no states for text alone ({gist(error)})"
        raise unusable(pretrained.name, reason, "Save its text encoder separately, if it has one") from None
    return network


def load_embeddings(pretrained: Pretrained) -> Any:
    """Load only the network's table of token embeddings."""
    return _load_encoder(pretrained, lambda encoder: encoder.get_input_embeddings())


def _load_encoder(pretrained: Pretrained, part: Callable[[Any], Any]) -> Any:
    import transformers

    config = pretrained.config
    saved_as = (config.architectures or [""])[0]
    alone = saved_as.endswith("EncoderModel")  # such as a T5 without its decoder

    def encoder(network: Any) -> Any:
        if config.model_type == "dpr":  # DPR's own output is pooled already
            return network.base_model.bert_model
        return network.get_encoder() if alone or config.is_encoder_decoder else network

    # For these checkpoints, `AutoModel` would choose another class, whose weights have other names.
    own_class = (alone or saved_as == "DPRContextEncoder") and hasattr(transformers, saved_as)
    return load_whole(pretrained, saved_as if own_class else "AutoModel", lambda whole: part(encoder(whole)))


def load_whole(pretrained: Pretrained, kind: str, part: Callable[[Any], Any] = lambda whole: whole) -> Any:
    """Load a network of this class, and return its `part`, whose weights must all be in the checkpoint.

    transformers would otherwise initialise the missing weights at random.
    """
    network, report = pretrained.load(
        kind, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True
    )
    used = {id(weights) for weights in part(network).parameters()}
    # The pooler is never used, and many checkpoints leave it out.
    needed = {
        name
        for name, weights in network.named_parameters()
        if id(weights) in used and "pooler" not in name.split(".")
    }
    if missing := sorted(needed.intersection(report["missing_keys"])):
        reason = f"its checkpoint lacks {count(len(missing), 'weight')}, such as {missing[0]}"
        if others := sorted(report["unexpected_keys"]):
            reason += f", and has others, such as {others[0]}"
        raise unusable(pretrained.name, f"{reason}. They would be drawn at random")
    if mismatched := sorted(needed.intersection(name for name, *_ in report["mismatched_keys"])):
        raise unusable(
            pretrained.name, f"{mismatched[0]} in its checkpoint is not the size that config.json says"
        )
    return part(network)
