"""A language identifier's options, checked when it is made."""

import dataclasses
from typing import Any

from tfsom.langid.layers import LanguageFeatures
from tfsom.langid.network import NetworkOptions


@dataclasses.dataclass(eq=False)
class Options(NetworkOptions):
    """See `LanguageIdentifier`."""

    features: Any
    languages: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.features, dict | None):
            self.features = LanguageFeatures(**self.features or {})
        if not isinstance(self.features, LanguageFeatures):
            raise ValueError(
                f"`features` must be a `LanguageFeatures`. Received: {self.features!r}"
            )
        self.features, self.languages = self.features.settings, as_code_list(self.languages)


def as_code_list(languages: Any) -> list[str] | None:
    if languages is None:
        return None
    codes = [str(code) for code in ([languages] if isinstance(languages, str) else languages)]
    if not codes or len(set(codes)) < len(codes):
        raise ValueError(f"`languages` must list some codes, each once. Received: {codes}")
    return codes
