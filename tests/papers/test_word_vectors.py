"""Word vectors from a file, from a hub model, and learned."""

import gzip

import pytest
import torch

from alloop import AlloopError
from alloop.papers.networks.word_vectors import UNKNOWN, learned_vectors, load_vectors, vocabulary

GLOVE = "did 1 0\nn't 0 1\n. . . 2 2\ncough -1 0.5\n"


@pytest.mark.parametrize("name", ["glove.txt", "glove.txt.gz", "fasttext.vec"])
def test_vectors_from_a_file(tmp_path, name):
    content = (("4 2\n" + GLOVE.replace("\n", " \r\n")) if name.endswith("vec") else GLOVE).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    vectors = load_vectors(name, tmp_path)
    tokens = vectors.tokenise("Didn’t  COUGH 咳嗽")
    assert tokens.offsets.tolist() == [[0, 3], [3, 6], [8, 13], [14, 15], [15, 16]]
    assert tokens.ids[3:] == [UNKNOWN] * 2
    layer = vectors.embedding()
    did, nt, cough = layer(torch.tensor(tokens.ids[:3]))
    assert ((did - cough) / (did - nt)).tolist() == pytest.approx([2, 0.5])
    assert not layer.weight.requires_grad


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a 1 2\nb 1\n", "line 2"), (b"a 1 nan", "line 1"), (b"\xff\xfe", "not UTF-8"), (b"", "holds no word")],
)
def test_a_bad_vector_file(tmp_path, content, message):
    with pytest.raises(AlloopError, match="There is no file"):
        load_vectors("vectors.txt", tmp_path)
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(AlloopError, match=message):
        load_vectors("vectors.txt", tmp_path)


def test_vectors_from_a_hub_model(tmp_path):
    vectors = load_vectors("sentence-transformers/all-MiniLM-L6-v2", tmp_path)
    king, queen, carrot = vectors.embedding()(torch.tensor(vectors.tokenise("king queen carrot").ids))
    assert torch.cosine_similarity(king, queen, 0) > torch.cosine_similarity(king, carrot, 0) + 0.2


def test_learned_vectors_cover_the_words_that_several_texts_have():
    words = vocabulary(["A dry cough.", "Cough, a lot", "A cough: dry, dry, dry"])
    assert words == ["a", "cough"]
    assert learned_vectors(words).embedding().weight.requires_grad
