"""The cache of the passages' vectors."""

from pathlib import Path

import torch

from alloop.models.cache.layout import Cache
from alloop.models.encoders.frozen import FrozenEncoder, frozen_spec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.settings import ModelSettings


def test_passages_are_encoded_alone_and_once_and_are_erased_with_their_text(tiny, monkeypatch):
    spec = frozen_spec(ModelSettings(encoder=tiny(kind="AutoModel"), precision="float32"))
    seen, compute = [], FrozenTransformer.compute

    def recording(self, shards, advance):
        return compute(self, (seen.extend(shard) or shard for shard in shards), advance)

    def opened():
        seen.clear()
        return FrozenEncoder(spec, Path(), Cache(Path("cache")))

    monkeypatch.setattr(FrozenTransformer, "compute", recording)
    texts = ["The first one here. And the second one.", "Only one passage", "a b c. d e f. g h i.", ""]
    bags = opened().passages([*texts, texts[0]])
    assert bags.sizes.tolist() == [2, 1, 3, 1, 2] and len(seen) == 7
    assert torch.equal(opened().passages(texts[2::-2]).vectors, bags.vectors[[3, 4, 5, 0, 1]])
    assert seen == []

    Cache(Path("cache")).erase([texts[2]], "project")
    assert torch.allclose(opened().passages([*texts, texts[0]]).vectors, bags.vectors, atol=2e-3)
    assert seen == ["a b c.", "d e f.", "g h i."]
    assert torch.allclose(opened().encode(["And the second one."]).vectors[0], bags.vectors[1], atol=2e-3)
