"""The models that turn text into vectors for recall by meaning, and the file of those vectors.

Apart from `installed_models`, these modules need the extra `semantic`, so import them on use.
"""
