"""Recognises the folder of hermitd, another program, which may have the name of a Hermit home."""

from pathlib import Path


def is_hermitd_folder(folder: Path) -> bool:
    """Return whether hermitd keeps its state here, as it also did under its earlier name."""
    config = folder / "config.json"
    return config.is_file() and b'"_hermit_versions"' in config.read_bytes()
