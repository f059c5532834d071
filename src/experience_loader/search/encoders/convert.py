"""Turn a sentence-transformers folder into an int8 CTranslate2 model, without PyTorch."""

import hashlib
import json
import string
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from safetensors import SafetensorError, safe_open

from experience_loader.errors import ExperienceError
from experience_loader.search.encoders.models import ENGLISH
from experience_loader.search.encoders.tokens import save_tokenizer

ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
ACTIVATIONS = {
    "gelu": common_spec.Activation.GELU,
    "gelu_new": common_spec.Activation.GELUTanh,
    "relu": common_spec.Activation.RELU,
}
POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"


def check_supported(source: Path, name: str) -> None:
    """Refuse a model that we would run wrongly. Needs only its small files."""
    config = _read(source / "config.json")
    if config.get("model_type") not in ARCHITECTURES:
        found = f"the architecture {config.get('model_type')!r}"
    elif config.get("position_embedding_type", "absolute") != "absolute":
        found = "relative positions"
    elif config.get("hidden_act") not in ACTIVATIONS:
        found = f"the activation {config.get('hidden_act')!r}"
    elif extra := sorted(_modules(source) - {"Transformer", "Pooling", "Normalize"}):
        found = f"a {extra[0]} module"
    elif _pooling(source) not in POOLINGS.values():
        found = f"the pooling {_pooling(source)!r}"
    else:
        return
    raise ExperienceError(
        f"The encoder {name} has {found}, which is not supported. Use a {', '.join(ARCHITECTURES)} model "
        "with mean or CLS pooling, or serve this one behind an embeddings URL."
    )


def convert(source: Path, target: Path, name: str) -> None:
    """Write into the empty folder `target` all that `LocalEncoder` reads."""
    try:
        check_supported(source, name)
        config = _read(source / "config.json")
        with safe_open(source / "model.safetensors", framework="numpy") as tensors:
            spec = _spec(config, tensors)
        spec.validate()
        spec.optimize(quantization="int8")
        save_tokenizer(source / "tokenizer.json", target)
    except ExperienceError:
        raise
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ExperienceError(f"The encoder {name} cannot be read: {error!r}.") from error
    spec.save(str(target))

    sentence_config = _read(source / "sentence_bert_config.json")
    positions = config["max_position_embeddings"] - _first_position(config)
    usage = {
        "pooling": _pooling(source),
        "unpooled": _marks(source) if name == ENGLISH else [],
        "max_tokens": min(sentence_config.get("max_seq_length") or positions, positions),
        "lower_case": bool(sentence_config.get("do_lower_case")),
        "prefix": _prefix(source, name),
    }
    usage["identity"] = _digest(json.dumps(usage), source / "model.safetensors", source / "tokenizer.json")
    (target / "usage.json").write_text(json.dumps(usage), encoding="utf-8")


def _spec(config: dict[str, Any], tensors: Any) -> Any:
    # Checkpoints saved with a task head put "bert." or "roberta." before every name.
    names = list(tensors.keys())
    root = next((name.removesuffix(WORD_EMBEDDINGS) for name in names if name.endswith(WORD_EMBEDDINGS)), "")

    def tensor(name: str) -> Any:
        return tensors.get_tensor(root + name).astype(np.float32, copy=False)

    def set_linear(linear: Any, *names: str) -> None:
        linear.weight = np.concatenate([tensor(f"{name}.weight") for name in names])
        linear.bias = np.concatenate([tensor(f"{name}.bias") for name in names])

    def set_norm(norm: Any, name: str) -> None:
        scale, shift = ("gamma", "beta") if f"{root}{name}.gamma" in names else ("weight", "bias")
        norm.gamma, norm.beta = tensor(f"{name}.{scale}"), tensor(f"{name}.{shift}")

    encoder = transformer_spec.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=ACTIVATIONS[config["hidden_act"]],
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = tensor(WORD_EMBEDDINGS)
    # Every token has type 0, so that vector can be added to the positions once and for all.
    positions = tensor("embeddings.position_embeddings.weight")[_first_position(config) :]
    encoder.position_encodings.encodings = positions + tensor("embeddings.token_type_embeddings.weight")[0]
    set_norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at = f"encoder.layer.{number}"
        attention = layer.self_attention
        set_linear(attention.linear[0], *(f"{at}.attention.self.{p}" for p in ("query", "key", "value")))
        set_linear(attention.linear[1], f"{at}.attention.output.dense")
        set_norm(attention.layer_norm, f"{at}.attention.output.LayerNorm")
        set_linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        set_linear(layer.ffn.linear_1, f"{at}.output.dense")
        set_norm(layer.ffn.layer_norm, f"{at}.output.LayerNorm")

    spec = transformer_spec.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    # We pass token ids, so the vocabulary only has to be of the right size.
    spec.register_vocabulary(["0"] * len(encoder.embeddings[0].weight))
    spec.config.unk_token = "0"
    return spec


def _digest(text: str, *files: Path) -> str:
    digest = hashlib.sha256(text.encode())
    for file in files:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:32]


def _first_position(config: dict[str, Any]) -> int:
    """RoBERTa counts positions from just after its padding id."""
    return 0 if config["model_type"] == "bert" else int(config.get("pad_token_id", 1)) + 1


def _modules(source: Path) -> set[str]:
    return {module["type"].rpartition(".")[2] for module in _read(source / "modules.json")}


def _pooling(source: Path) -> str:
    config = _read(source / "1_Pooling" / "config.json")
    modes = [POOLINGS.get(key, key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    return str(config.get("pooling_mode") or " and ".join(modes) or "mean")


def _marks(source: Path) -> list[int]:
    """The tokens that are no part of a word. The English model ranks better with them left out of the mean."""
    vocabulary = _read(source / "tokenizer.json")["model"]["vocab"]
    return [vocabulary[mark] for mark in ("[CLS]", "[SEP]", *string.punctuation) if mark in vocabulary]


def _prefix(source: Path, name: str) -> str:
    """Queries and cases both describe a task, and for such symmetric use E5 wants "query: " on both."""
    config = _read(source / "config_sentence_transformers.json")
    if default := config.get("default_prompt_name"):
        return str(config["prompts"][default])
    return "query: " if "e5" in Path(name).name.lower().replace("_", "-").split("-") else ""


def _read(file: Path) -> Any:
    """A JSON file's content; a plain Transformers folder lacks most of them."""
    try:
        return json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ExperienceError(f"The encoder's file {file} is not valid JSON: {error}.") from error
