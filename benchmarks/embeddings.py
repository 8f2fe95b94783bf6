"""Real sentence embeddings: WordNet's definitions, by all-MiniLM-L6-v2. They are made once."""

import os
from pathlib import Path

import numpy as np

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
SAVED = Path(__file__).parents[1] / "build" / "wordnet_embeddings.npz"
MODEL, COUNT, BATCH = "Xenova/all-MiniLM-L6-v2", 25_000, 100


def definitions():
    """A random sample, without their examples, and whether each is of a noun."""
    found = [
        (line.split("|")[1].split('; "')[0].strip(), part == "noun")
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text().splitlines()
        if not line.startswith(" ")
    ]
    return zip(
        *(found[k] for k in np.random.default_rng(0).permutation(len(found))[:COUNT]), strict=True
    )


def embedded(texts):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    X, by_length = np.empty((len(texts), 384)), np.argsort([len(text) for text in texts])
    for rows in by_length.reshape(-1, BATCH):
        tokens = tokenizer.encode_batch([texts[row] for row in rows])
        ids, mask = np.array([(each.ids, each.attention_mask) for each in tokens]).swapaxes(0, 1)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        X[rows] = np.einsum("itj,it->ij", session.run(None, inputs)[0], mask)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def wordnet_embeddings():
    if not SAVED.exists():
        texts, is_noun = definitions()
        SAVED.parent.mkdir(exist_ok=True)
        np.savez(SAVED, X=embedded(texts), y=np.array(is_noun, float))
    with np.load(SAVED) as saved:
        return saved["X"], saved["y"]
