"""The pretrained encoders that alloop chooses or offers."""

SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"
LARGER_SENTENCES = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_SENTENCES = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LARGER_MULTILINGUAL_SENTENCES = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
MULTILINGUAL_WORDS = "distilbert/distilbert-base-multilingual-cased"
