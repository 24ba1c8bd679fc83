"""Installs the models for recall by meaning, from Hugging Face or from a folder.

`hermit extra.add semantic` runs this as a program. No other part of Hermit downloads a model.
"""

import hashlib
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from hermit.embeddings.encoder import Encoder
from hermit.embeddings.installed_models import (
    BAD_FILES,
    MANIFEST,
    InstalledModels,
    ModelFacts,
    ModelUnusable,
    installed_models,
    model_folder,
)
from hermit.embeddings.tokenizing import move_vocabulary
from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.system.locks import locked
from hermit.system.network import users_proxy

DEFAULT_MODELS = [
    "ibm-granite/granite-embedding-107m-multilingual",
    "sentence-transformers/all-MiniLM-L12-v2",
]
FILES = ("config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors")
# No question here is about any of the statements. They show what a model makes of unrelated texts.
UNRELATED_QUESTIONS = (
    *("when does the ferry leave?", "who painted the ceiling?", "the rules of chess"),
    *("how deep is the lake?", "why did the volcano erupt?", "my old violin"),
    *("what did we decide about the fence?", "where do penguins nest?", "compiler warnings"),
    *("which team won the final?", "a knitting pattern", "how do I sharpen a saw?"),
)
UNRELATED_STATEMENTS = (
    *("Order more printer paper", "The committee meets again in spring, with two new members."),
    *("Rename the helper function", "Add the onions, and fry them gently until they are soft."),
    *("The history of the alphabet", "Wheat prices fell after a good harvest in the north."),
    *("Water the orchids", "The telescope was pointed at Saturn for most of the night."),
    *("Iron the shirts", "She learned to speak Swahili while she worked as a nurse."),
    *("Count the votes again", "The museum's lift is out of order, so please use the stairs."),
)


def main() -> None:
    """Install the models that the first argument names. If that is empty, keep working ones."""
    try:
        kept = None if sys.argv[1] else _working_models()
        models = kept or install(sys.argv[1] or "default")
    except (Refusal, OSError) as error:
        sys.exit(f"hermit: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"Recall searches by meaning too, with {models.names}, in {model_folder()}.")


def _working_models() -> InstalledModels | None:
    with suppress(ModelUnusable):
        if models := installed_models():
            models.check()
            return models
    return None


def install(typed: str) -> InstalledModels:
    """Install `default`, `GENERAL` or `GENERAL,ENGLISH`. If that fails, the present models stay."""
    sources = DEFAULT_MODELS if typed == "default" else [each.strip() for each in typed.split(",")]
    if len(sources) > len(InstalledModels._fields) or not all(sources):
        raise Refusal("--model takes one model, or two with a comma: a general and an English one")
    folder = model_folder()
    staged = folder.with_suffix(".new")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    busy = Refusal("another hermit process is installing a model; wait for it to end")
    with locked(folder.with_suffix(".lock"), busy=busy):
        shutil.rmtree(staged, ignore_errors=True)
        try:
            roles = zip(InstalledModels._fields, sources, strict=False)
            facts = {role: _stage(source, staged / role) for role, source in roles}
            manifest = {role: each._asdict() for role, each in facts.items()}
            (staged / MANIFEST).write_text(json.dumps(manifest))
            shutil.rmtree(folder, ignore_errors=True)
            staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    return InstalledModels(**facts)


def _stage(source: str, staged: Path) -> ModelFacts:
    local = Path(os.path.expanduser(source)).absolute()
    if local.is_dir():
        _copy(local, staged)
        return _prepare(str(local), staged)
    if source.startswith(("/", ".", "~")):
        raise Refusal(f"there is no folder {local}; give a folder, or a name such as OWNER/MODEL")
    _download(source, staged)
    return _prepare(source, staged)


def _copy(source: Path, staged: Path) -> None:
    for name in FILES:
        if not (source / name).is_file():
            raise Refusal(f"{source} has no {name}; a model's folder needs {', '.join(FILES)}")
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, staged / name)


def _download(name: str, staged: Path) -> None:
    from huggingface_hub import hf_hub_download

    if proxy := users_proxy(os.environ.get("HF_ENDPOINT") or "https://huggingface.co"):
        # The hub's client reads the variables itself, and refuses forms such as `socks://`.
        os.environ.update(dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), proxy))
    print(f"Fetching {name} from Hugging Face.", flush=True)
    for file in FILES:
        try:
            hf_hub_download(name, file, local_dir=staged)
        except Exception as error:  # those of the hub, its HTTP client and proxies share no base
            cause = f"{file} of {name} could not be fetched"
            reason = one_line(str(error.__cause__ or error), 200)
            fix = "check the name and the network, or give --model a folder that holds the model"
            raise Refusal(f"{cause} ({reason}); {fix}") from None


def _prepare(source: str, folder: Path) -> ModelFacts:
    """Make a model's files ready for use, try the model, and return the facts about it."""
    digest = hashlib.sha256()
    for name in FILES:
        with open(folder / name, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    try:
        move_vocabulary(folder)
        encoder = Encoder(folder)
        products = encoder.encode(UNRELATED_QUESTIONS) @ encoder.encode(UNRELATED_STATEMENTS).T
        if not products.std() > 1e-4:
            raise ValueError("it gives every text the same vector")
    except BAD_FILES as error:
        cause = f"{source} cannot be used ({one_line(str(error), 200)})"
        raise Refusal(
            f"{cause}; choose a BERT or XLM-RoBERTa sentence-transformers model"
        ) from None
    return ModelFacts(source, digest.hexdigest(), products.mean().item(), products.std().item())
