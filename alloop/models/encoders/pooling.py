"""Pools a text's token states into one vector, as a `Readout` says. L counts tokens and W a state's width."""

from collections.abc import Callable
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, normalize

from alloop.models.encoders.folders import remembered_checksum
from alloop.models.encoders.hub import Pretrained, changed_since_training, unusable
from alloop.models.encoders.readout import Layer, Pooling, Readout
from alloop.wording import gist


class Pooler:
    def __init__(self, pretrained: Pretrained, readout: Readout) -> None:
        self._name, self._readout = pretrained.name, readout
        self._layers = [_load_layer(pretrained, layer) for layer in readout.layers]
        self.is_mean = readout.pooling == ("mean",) and readout.pools_prompt

    def window(self, states_LW: Tensor, prompt_tokens: int) -> Tensor:
        """Return a window's vector times its length. `finish` takes the sum of these over a text."""
        skipped = 0 if self._readout.pools_prompt else min(prompt_tokens, len(states_LW) - 1)
        return len(states_LW) * torch.cat([_pool(mode, states_LW, skipped) for mode in self._readout.pooling])

    def finish(self, sums: Tensor, tokens: Tensor) -> Tensor:
        """Return (texts, dimensions), from each text's sum over its windows and its number of tokens."""
        vectors = sums / tokens[:, None].to(sums)
        try:
            for layer in self._layers:
                vectors = layer(vectors)
        except torch.OutOfMemoryError:
            raise
        except (KeyError, RuntimeError, TypeError) as error:
            raise unusable(self._name, f"a layer after its pooling does not fit ({gist(error)})") from None
        return vectors[:, : self._readout.dimensions]


def _pool(mode: Pooling, states_LW: Tensor, skipped: int) -> Tensor:
    kept_LW = states_LW[skipped:]
    match mode:
        case "cls":
            return kept_LW[0]
        case "lasttoken":
            return kept_LW[-1]
        case "max":
            return kept_LW.amax(0)
        case "mean":
            return kept_LW.mean(0)
        case "mean_sqrt_len_tokens":
            return kept_LW.sum(0).div(len(kept_LW) ** 0.5)
        case "weightedmean":
            places_L = torch.arange(skipped + 1, len(states_LW) + 1).to(kept_LW)
            return places_L @ kept_LW / places_L.sum()


def _load_layer(pretrained: Pretrained, layer: Layer) -> Callable[[Tensor], Tensor]:
    if layer.weights is None:
        return normalize
    path = pretrained.file(layer.weights)
    if path is None or remembered_checksum(path) != layer.checksum:
        raise changed_since_training(f"{layer.weights} of the encoder {pretrained.name!r}")
    try:
        safe = layer.weights.endswith(".safetensors")
        stored: dict[str, Tensor] = load_file(path) if safe else torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, UnpicklingError, RuntimeError, EOFError) as error:
        raise unusable(pretrained.name, f"its {layer.weights} could not be loaded ({gist(error)})") from None

    def apply(vectors: Tensor) -> Tensor:
        weights = {name: each.to(vectors) for name, each in stored.items()}
        if layer.kind == "LayerNorm":
            return layer_norm(vectors, vectors.shape[1:], weights["norm.weight"], weights["norm.bias"])
        activation = getattr(nn, layer.activation)().to(vectors.device).requires_grad_(False)
        activation.load_state_dict(
            {name: weights[f"activation_function.{name}"] for name in activation.state_dict()}
        )
        output: Tensor = activation(linear(vectors, weights["linear.weight"], weights.get("linear.bias")))
        if not layer.residual:
            return output
        return output + (
            vectors if output.shape == vectors.shape else linear(vectors, weights["residual.weight"])
        )

    return apply
