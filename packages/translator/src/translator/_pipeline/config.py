"""The settings of `translator train`, from its flags and a TOML file, checked before any work."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from nmt_inputters import read_lines
from translator._errors import TranslatorError
from translator._training import recipes
from translator._training.recipes import Limits, Positive, Recipe, Search, Settings, Shape, Size

File = Annotated[Path, Field(strict=False)]
PATH_KEYS = {"out", "src", "tgt", "valid_src", "valid_tgt", "valid", "path"}
# Training text on the command line replaces all of the file's.
TEXT_KEYS = {"src", "tgt", "corpora"}


class CorpusSettings(Settings):
    """An entry of `[[corpora]]`: one file that holds both sides, or two files."""

    path: File | None = None
    src: File | None = None
    tgt: File | None = None
    weight: Positive | None = None
    # This file's own names for the sides, where they are not the run's languages.
    src_lang: str | None = None
    tgt_lang: str | None = None

    @model_validator(mode="after")
    def one_file_or_two(self) -> Self:
        if (bool(self.src), bool(self.tgt)) != (not self.path,) * 2:
            raise ValueError("give path, or else both src and tgt")
        return self


class TextFiles(NamedTuple):
    """Two files; or one, twice, with the names of its two sides."""

    src: Path
    tgt: Path
    names: list[str]
    weight: float | None = None

    def __str__(self) -> str:
        return str(self.src) if self.names else f"{self.src} and {self.tgt}"


class Config(Limits):
    out: File
    src: File | None = None
    tgt: File | None = None
    corpora: list[CorpusSettings] = Field(default_factory=list)
    valid_src: File | None = None
    valid_tgt: File | None = None
    valid: File | None = None
    src_lang: str | None = None
    tgt_lang: str | None = None
    start: Annotated[str | None, Field(alias="from", min_length=1)] = None
    prefix: str | None = None
    size: Size | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    processes: Annotated[int, Field(ge=1, le=256)] = 1
    int8: bool = False
    dask: str | None = None
    # Changes to the defaults of `Shape` and `Recipe`.
    model: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, Any] = Field(default_factory=dict)
    search: Search = Search()

    @model_validator(mode="after")
    def consistent(self) -> Self:
        has_text = bool(self.src or self.corpora)
        texts = [*self.training_text(), *filter(None, [self.validation_text()])]
        faults = {
            "--src and --tgt go together": bool(self.src) != bool(self.tgt),
            "--valid-src and --valid-tgt go together": bool(self.valid_src) != bool(self.valid_tgt),
            "give --valid or --valid-src, not both": self.valid and self.valid_src,
            "validation text needs --src and --tgt, or --corpus": (
                (self.valid or self.valid_src) and not has_text
            ),
            "a file that holds both sides needs --src-lang and --tgt-lang to name them": any(
                "" in text.names for text in texts
            ),
            "--prefix needs --from": self.prefix is not None and not self.start,
            "a model from --from keeps its size: leave out --size and [model]": (
                self.start and (self.size or self.model)
            ),
        }
        if fault := next((fault for fault, found in faults.items() if found), None):
            raise ValueError(fault)
        return self

    def training_text(self) -> list[TextFiles]:
        texts = [TextFiles(self.src, self.tgt, [])] if self.src and self.tgt else []
        for corpus in self.corpora:
            if corpus.path:
                sides = corpus.src_lang or self.src_lang, corpus.tgt_lang or self.tgt_lang
                names = [name or "" for name in sides]
                texts.append(TextFiles(corpus.path, corpus.path, names, corpus.weight))
            elif corpus.src and corpus.tgt:
                texts.append(TextFiles(corpus.src, corpus.tgt, [], corpus.weight))
        return texts

    def validation_text(self) -> TextFiles | None:
        if self.valid:
            return TextFiles(self.valid, self.valid, [self.src_lang or "", self.tgt_lang or ""])
        if self.valid_src and self.valid_tgt:
            return TextFiles(self.valid_src, self.valid_tgt, [])
        return None

    @property
    def kind(self) -> str:
        """Whose defaults a model from nothing takes."""
        return self.size or ("small" if self.src or self.corpora else "letters")

    def shape(self) -> Shape:
        return Shape(**recipes.SHAPES[self.kind] | self.model)

    def recipe(self) -> Recipe:
        """With --from, the model's family may yet change the defaults."""
        defaults = recipes.FINE_TUNING if self.start else recipes.RECIPES[self.kind]
        return Recipe(**defaults | self.training)

    def limits(self) -> Limits:
        usual = recipes.FINE_TUNING_STEPS if self.start else recipes.STEPS[self.kind]
        steps = self.steps or (None if self.minutes else usual)
        return Limits(steps=steps, minutes=self.minutes, patience=self.patience)


class WrongCall(TranslatorError):
    """The flags are at fault, and no file."""


def read_toml(path: Path) -> dict[str, Any]:
    """Its settings. Paths in it are relative to its folder, and `-` in a key is `_`."""

    def normalized(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            keys = (name.replace("-", "_") for name in value)
            return {k: normalized(v, k) for k, v in zip(keys, value.values(), strict=True)}
        if isinstance(value, list):
            return [normalized(item) for item in value]
        if isinstance(value, str) and (key in PATH_KEYS or key == "from"):
            beside = path.parent / Path(value).expanduser()
            return str(beside) if key in PATH_KEYS or (value and beside.exists()) else value
        return value

    try:
        settings: dict[str, Any] = normalized(tomllib.loads("\n".join(read_lines(path))))
    except tomllib.TOMLDecodeError as error:
        raise TranslatorError(f"{path}: it is not valid TOML: {error}") from None
    if "corpus" in settings and isinstance(settings.get("corpora", []), list):
        files = settings.pop("corpus")
        entries = [{"path": file} for file in (files if isinstance(files, list) else [files])]
        settings["corpora"] = [*normalized(entries), *settings.get("corpora", [])]
    return settings


def all_keys() -> list[str]:
    tables: dict[str, type[Settings]] = {
        "": Config,
        "model.": Shape,
        "training.": Recipe,
        "search.": Search,
        "corpora.": CorpusSettings,
    }
    return [
        table + (field.alias or name)
        for table, kind in tables.items()
        for name, field in kind.model_fields.items()
    ]


def explain(
    error: ValidationError, table: str, flags: Mapping[str, Any], file: Path | None
) -> None:
    """Raise the first fault, as one of a flag or of the file."""
    fault = error.errors()[0]
    parts = [*filter(None, [table]), *(part for part in fault["loc"] if isinstance(part, str))]
    key, cause = ".".join(parts), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        elsewhere = [known for known in all_keys() if known.endswith(f".{parts[-1]}")]
        like = elsewhere or difflib.get_close_matches(key, all_keys(), 1)
        cause = "there is no such setting" + (f"; did you mean {like[0]}?" if like else "")
    elif fault["type"] == "missing":
        raise WrongCall(f"give --{key}")
    elif fault["type"] != "value_error":
        cause = f"{cause[0].lower()}{cause[1:]}, not {fault['input']!r}"
    if file and not (parts and parts[0] in flags):
        raise TranslatorError(": ".join(filter(None, [str(file), key, cause])))
    flag = "weight" if key == "corpora.weight" else key.replace("_", "-")
    raise WrongCall(f"--{flag}: {cause}" if key else cause)


def load_config(file: Path | None, flags: Mapping[str, Any]) -> Config:
    """A flag that is not None goes before the file's setting."""
    given = {name: value for name, value in flags.items() if value is not None}
    settings = (read_toml(file) if file else {}) | given
    if "src" in given or "corpora" in given:
        settings = {k: v for k, v in settings.items() if k in given or k not in TEXT_KEYS}
    table = ""
    try:
        config = Config.model_validate(settings)
        table = "model"
        config.shape()
        table = "training"
        config.recipe()
    except ValidationError as error:
        explain(error, table, given, file)
    return config
