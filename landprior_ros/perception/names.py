"""When two spellings are one category."""

import unicodedata
from functools import lru_cache


@lru_cache(4096)
def canonical(name: str) -> str:
    """Letter case, the encoding of accents, and spaces against underscores make no difference."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
